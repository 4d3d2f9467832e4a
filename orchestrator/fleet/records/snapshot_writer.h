/* Keeps the snapshot in the bucket fresh; see snapshot_head.h. Every node looks now and then, and
 * the first to find it old claims the work. A small fleet has no snapshot. Thread: the loop. */
#pragma once
#include "orchestrator/fleet/records/session_index.h"
#include "orchestrator/store/session_store.h"

/* Keeps its arguments. It also empties the catalog's write-ahead log after erasures, because that
 * would hold up every write if it came while the catalog is being copied. */
struct snapshot_writer *snapshot_writer_new(struct session_index *index,
                                            struct session_store *store);
