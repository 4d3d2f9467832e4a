/* Sealed folders, between sessions/ in the data folder and in the bucket. A folder comes and goes
 * by way of transit/, so it is there whole or not at all. Blocks; for any thread but the loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"

#define EVIDENCE_TRANSFER_TRANSIT "transit" /* in the data folder; emptied at each start */

json_t *evidence_transfer_upload(const struct fleet *fleet, const char *id,
                                 struct error *err); /* {files, seal} */

/* `content` is the session's record in the bucket. Adopting makes sessions/ID part of the cache. */
bool evidence_transfer_adopt(const struct fleet *fleet, const char *id, const json_t *content,
                             struct error *err);
/* Into transit/, from where evidence_transfer_place or evidence_transfer_discard takes it. One at a
 * time for each id. */
bool evidence_transfer_download(const struct fleet *fleet, const char *id, const json_t *content,
                                struct error *err);
bool evidence_transfer_place(const struct fleet *fleet, const char *id, const json_t *content,
                             struct error *err); /* unless it has been erased meanwhile */
void evidence_transfer_discard(const struct fleet *fleet, const char *id);

bool evidence_transfer_remove(const struct fleet *fleet, const char *id, struct error *err);
/* Removes the copies that were used longest ago, until the rest fits fleet.cacheMb and leaves the
 * disk `wanted_bytes` to spare. */
bool evidence_transfer_evict(const struct fleet *fleet, int64_t wanted_bytes, struct error *err);
/* Keeps each of the array `ids` from eviction, or with a `change` of -1 lets go. For the loop. */
void evidence_transfer_pin(const struct fleet *fleet, const json_t *ids, int change);

struct evidence_transfer *evidence_transfer_new(const struct fleet *fleet, struct error *err);
