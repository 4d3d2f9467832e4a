/* The session's own connect URL, served inside the gate to a driven extension. No byte of such a
 * connection goes to the server or the network: it becomes a client like any other (clients.h). */
#pragma once
#include "orchestrator/session/session.h"

/* `head` is all that the browser has sent on the WebSocket `fd`, up to the end of its headers.
 * True if it asks for this session's connect URL, in which case it is answered on a copy of `fd`.
 */
bool endpoint_take(struct session *session, struct span head, int fd);
