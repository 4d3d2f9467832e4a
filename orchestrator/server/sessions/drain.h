/* Brings the sessions to an end when the server stops. Thread: the event loop. */
#pragma once
#include "orchestrator/server/hosts/pool.h"
#include "orchestrator/server/sessions/queue.h"

struct drain;

/* `on_drained` fires once, when every session is sealed and the pool is empty. */
struct drain *drain_new(uv_loop_t *loop, struct registry *registry, struct capacity *capacity,
                        struct queue *queue, struct pool *pool, struct cluster *cluster,
                        void (*on_drained)(void *user), void *user);

/* Stops admitting, tells the other nodes, and empties the pool. The sessions that run, and the
 * requests that pass through to other nodes, get `patience_seconds` to end by themselves. A second
 * call ends that patience, and later ones do nothing. `cause` begins the line in the log. */
void drain_begin(struct drain *drain, const char *cause, int64_t patience_seconds);
