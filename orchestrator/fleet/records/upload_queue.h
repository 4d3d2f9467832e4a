/* The work that this node owes the bucket. Each session has at most one job running, in the steps
 * of session_sync.h, and a job that fails is tried again until it succeeds. Thread: the loop. */
#pragma once
#include "orchestrator/fleet/records/cache.h"
#include "orchestrator/fleet/records/session_sync.h"

/* Keeps its arguments. Blocks while it finds the work that an earlier process left. */
struct upload_queue *upload_queue_open(struct session_index *index,
                                       struct evidence_transfer *transfer, struct cache *cache,
                                       struct audit_log *audit, struct error *err);
/* Drops the acts that were only scheduled and are not begun. Any other node can do them. */
void upload_queue_begin_draining(struct upload_queue *queue);
size_t upload_queue_count(const struct upload_queue *queue); /* the sessions with work to do */

void upload_queue_add(struct upload_queue *queue, const char *id); /* its row has changed */
/* Both take `act`. The first goes ahead of the backlog, and the second waits its turn. */
void upload_queue_decide(struct upload_queue *queue, const char *id, struct session_act act,
                         done_fn *on_done, void *user);
void upload_queue_schedule(struct upload_queue *queue, const char *id, struct session_act act);
