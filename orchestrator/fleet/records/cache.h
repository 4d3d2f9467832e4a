/* Fetches the folders of sealed sessions from the bucket into sessions/, and keeps them there while
 * somebody reads them. Thread: the event loop. */
#pragma once
#include "base/os/workers.h"
#include "orchestrator/data/audit_log.h"
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/fleet/records/evidence_transfer.h"

/* Keeps its arguments. */
struct cache *cache_new(struct session_index *index, struct evidence_transfer *transfer,
                        struct catalog *catalog, struct audit_log *audit,
                        struct workers *downloads);
void cache_trim(struct cache *cache); /* soon, to fleet.cacheMb */

/* As open_files and close_files in store/session_store.h. */
void cache_open(struct cache *cache, const json_t *records, const bool *is_abandoned,
                done_fn *on_open, void *user);
void cache_close(struct cache *cache, const json_t *records);
