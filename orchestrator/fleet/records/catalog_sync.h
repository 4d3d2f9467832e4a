/* Keeps the catalog up with the documents that other nodes write. It reads their markers each
 * second. Once a day, and whenever it may have missed markers, it lists all documents, and reads
 * those that differ from the catalog.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/records/session_index.h"
#include "orchestrator/store/catalog_lag.h"

/* Keeps `index`, and `lag`, which it keeps true. `on_scanned` fires after each whole scan. Blocks.
 */
struct catalog_sync *catalog_sync_open(struct session_index *index, struct catalog_lag *lag,
                                       void (*on_scanned)(void *user), void *user,
                                       struct error *err);
