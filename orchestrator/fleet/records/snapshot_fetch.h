/* Starts a new node from the snapshot in the bucket; see snapshot_head.h. If that fails, the node
 * logs why, and reads the records and the logs one by one. Thread: the event loop. */
#pragma once
#include "base/os/workers.h"
#include "orchestrator/fleet/nodes/node.h"
#include "orchestrator/store/word_index.h"

/* Gives a new data folder its catalog. Call it before the catalog is opened. Blocks. */
void snapshot_fetch_catalog(const struct node *node);
/* Fetches the word file in the background, if the folder has none. `words` waits until then. */
void snapshot_fetch_words(const struct node *node, struct workers *workers,
                          struct word_index *words);
