/* Sealed folders, between sessions/ in the data folder and in the bucket. A folder comes and goes
 * by way of transit/, so it is there whole or not at all. Blocks; for any thread but the loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"

#define BAGS_TRANSIT "transit" /* in the data folder; emptied at each start */

json_t *bags_upload(const struct fleet *fleet, const char *id,
                    struct error *err); /* {files, seal} */

/* `content` is the session's record in the bucket. Adopting makes sessions/ID part of the cache. */
bool bags_adopt(const struct fleet *fleet, const char *id, const json_t *content,
                struct error *err);
/* Into transit/, from where bags_place or bags_discard takes it. One at a time for each id. */
bool bags_download(const struct fleet *fleet, const char *id, const json_t *content,
                   struct error *err);
bool bags_place(const struct fleet *fleet, const char *id, const json_t *content,
                struct error *err); /* unless it has been erased meanwhile */
void bags_discard(const struct fleet *fleet, const char *id);

bool bags_remove(const struct fleet *fleet, const char *id, struct error *err);
/* Removes the copies that were used longest ago, until the rest fits fleet.cacheMb and leaves the
 * disk `wanted_bytes` to spare. */
bool bags_evict(const struct fleet *fleet, int64_t wanted_bytes, struct error *err);
/* Keeps each of the array `ids` from eviction, or with a `change` of -1 lets go. For the loop. */
void bags_pin(const struct fleet *fleet, const json_t *ids, int change);

struct bags *bags_new(const struct fleet *fleet, struct error *err);
