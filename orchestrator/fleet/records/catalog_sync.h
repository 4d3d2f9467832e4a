/* Keeps the catalog up with the documents that other nodes write. It reads their markers each
 * second. It scans every document once a day, and whenever it may have missed markers.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/records/session_index.h"

/* Keeps `index`. `on_scanned` fires after each whole scan. Blocks. */
struct catalog_sync *catalog_sync_open(struct session_index *index, void (*on_scanned)(void *user),
                                       void *user, struct error *err);
