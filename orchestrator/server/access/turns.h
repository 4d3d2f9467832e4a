/* Changes to identities, their secrets and their extensions, one at a time. Each is checked against
 * what is in force and then waits for the disk, so no other may come in between. A fleet needs no
 * turns: it checks each change again against the document that it replaces.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/server/api/route.h"

/* Calls `change` once those before it have ended, and answers with its error if it fails. Otherwise
 * `change` must lead to turns_end. The line is as long as HTTP_MAX_CONNECTIONS at most. */
void turns_wait(struct request *request, route_fn *change);
/* As http_reply_state, and lets the next one begin. */
void turns_end(void *request, const struct error *failure);
