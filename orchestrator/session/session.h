/* Builds the parts of a session host and connects them. Thread: the event loop.
 *
 * The server starts vitrine-host with the descriptors of orchestrator/wire/descriptors.h. From then
 * on the server's messages drive it, until the session has ended and the loop runs dry. */
#pragma once
#include "orchestrator/session/core/parts.h"
#include "orchestrator/session/core/state.h"

/* Initialises `session`, and fills `parts`. Both have to stay where they are. Once the loop has run
 * dry, call parts_free and session_clear. */
void session_build(struct session *session, struct parts *parts, uv_loop_t *loop);
