/* The session's gate (identity/gate/gate.h). This opens it, logs its verdicts, and notes for
 * clients why a connection failed. */
#pragma once
#include "orchestrator/session/browser/refusals.h"
#include "orchestrator/session/core/usage.h"
#include "orchestrator/session/network/websocket_paths.h"

struct session_gate;
/* Its start puts the interceptor in force, then opens the gate, and then tells the server that the
 * session has started. Its row has to come last, so that no request can leave before every other
 * part is ready. */
extern const struct part session_gate_part;

/* Sees the HTTP head of a WebSocket without TLS, as `on_websocket` of gate_events does. */
typedef bool websocket_taker_fn(void *user, struct span head, int fd);

struct session_gate *session_gate_new(struct session *session, struct server_channel *server,
                                      struct watchdog *watchdog, struct usage *usage,
                                      struct interceptor *interceptor, struct refusals *refusals,
                                      struct websocket_paths *paths);

void session_gate_listen(struct session_gate *gate, int fd); /* takes `fd`; the gate stays shut */
/* There can be two, which are asked in the order of adding. */
void session_gate_add_taker(struct session_gate *gate, websocket_taker_fn *take, void *user);
void session_gate_shut(struct session_gate *gate); /* ends every connection */
