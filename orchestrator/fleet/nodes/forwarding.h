/* Passes a request for another node's session on to that node, as bytes. The connection carries
 * that one request and then closes, and each side stops when the other is slow. If the node cannot
 * be reached, or the session is in the bucket, the request comes back to this node's own routes.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"
#include "orchestrator/http/http.h"

#define FORWARDING_MAX 4096
#define FORWARDING_MAX_FOR_KEY 2048 /* or for one session's token */

struct forwarding *forwarding_new(struct fleet *fleet);

/* Once the key is checked. Sets request->divert if the request is for another node.
 * False if there is no room for it. Accepts a NULL fleet. */
bool forwarding_consider(struct fleet *fleet, struct request *request, struct error *err);

/* False, with the cause, if `id` begins with another node's name: what is asked needs that node,
 * and did not get there. Accepts a NULL fleet. */
bool forwarding_check_ours(const struct fleet *fleet, const char *id, struct error *err);

size_t forwarding_count(const struct forwarding *forwarding);
/* Those that a node should not leave in the middle of: CDP sockets, and each POST. */
size_t forwarding_count_awaited(const struct forwarding *forwarding);
