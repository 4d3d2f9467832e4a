/* Requests for a session that wait while the server is full. Keys take turns: the next to go is of
 * the key with the fewest sessions, and a key that fills the queue makes way for the others.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/server/sessions/capacity.h"

struct queue;
struct queue_place;

struct queue *queue_new(uv_loop_t *loop, const struct settings *settings, struct registry *registry,
                        const struct capacity *capacity, struct cluster *cluster);

bool queue_is_empty(const struct queue *queue);
void queue_wake(struct queue *queue); /* after capacity_close, so that the requests find that out */

/* Returns NULL if the queue is full. Otherwise `on_turn` fires once, unless the request leaves
 * first. Without a failure there is room, which the request has to use before it returns. The wait
 * is counted from `asked_steady_ms`. */
struct queue_place *queue_join(struct queue *queue, const char *key, int64_t asked_steady_ms,
                               done_fn *on_turn, void *user, struct error *err);
void queue_leave(struct queue *queue, struct queue_place *place);
