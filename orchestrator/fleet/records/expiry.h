/* Erases the sessions that have passed their time. A session's own node does it, or any node once
 * that one is gone or two hours late. The same holds for finishing an erasure. Thread: the loop. */
#pragma once
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/fleet/records/upload_queue.h"

/* As the op `expire` in store/session_store.h. */
void expiry_sweep(struct catalog *catalog, struct peers *peers, struct upload_queue *queue,
                  const json_t *why);
