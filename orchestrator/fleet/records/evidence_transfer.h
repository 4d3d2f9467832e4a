/* Brings sealed folders from the bucket into sessions/, and removes them again. A folder comes and
 * goes by way of transit/, so it is there whole or not at all. `content` is that of the session's
 * document. Blocks; for any thread but the loop. */
#pragma once
#include "orchestrator/data/disk.h"
#include "orchestrator/fleet/records/session_index.h"

#define EVIDENCE_TRANSIT "transit" /* in the data folder */

/* Keeps its arguments, and empties transit/. For start-up. */
struct evidence_transfer *evidence_transfer_new(struct session_index *index,
                                                const struct disk *disk, struct error *err);

/* Makes sessions/ID part of the cache, from which it may be evicted. */
bool evidence_transfer_adopt(struct evidence_transfer *transfer, const char *id,
                             const json_t *content, struct error *err);

/* Downloads into transit/, from where one of the next two takes the folder. Only one download may
 * run for each id. */
bool evidence_transfer_download(struct evidence_transfer *transfer, const char *id,
                                const json_t *content, struct error *err);
/* Fails if the session has been erased meanwhile. */
bool evidence_transfer_place(struct evidence_transfer *transfer, const char *id,
                             const json_t *content, struct error *err);
void evidence_transfer_discard(struct evidence_transfer *transfer, const char *id);

bool evidence_transfer_remove(struct evidence_transfer *transfer, const char *id,
                              struct error *err);
/* Removes the copies that were used longest ago, until the rest fits fleet.cacheMb and leaves the
 * disk `wanted_bytes` to spare. */
bool evidence_transfer_evict(struct evidence_transfer *transfer, int64_t wanted_bytes,
                             struct error *err);
/* Keeps a folder from eviction, or with a `change` of -1 lets go of it. For the loop. */
void evidence_transfer_pin(struct evidence_transfer *transfer, const char *id, int change);
