/* Requests for a session that wait while the server is full. Keys take turns: the next to go is of
 * the key with the fewest sessions, and a key that fills the queue makes way for the others. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

struct queue *queue_new(struct server *server);
bool queue_is_empty(const struct queue *queue);

/* `on_turn` fires once, perhaps before this returns: with no failure when there is room, which it
 * has to use at once. The wait is counted from `asked_steady_ms`. */
void queue_wait(struct queue *queue, const struct request *request, int64_t asked_steady_ms,
                void (*on_turn)(void *user, const struct error *failure), void *user);
