/* Tells the gate whether a WebSocket inside TLS may go on, where that depends on its path. Pages
 * and workers report each WebSocket's URL to the host, but nothing ties a report to a connection,
 * and Chromium may give a connection that was made for one WebSocket to another. So a connection
 * goes on only if no refused WebSocket to its host has existed at any time since it was let in. */
#pragma once
#include "identity/gate/gate.h"
#include "orchestrator/session/session.h"

struct socket_paths *socket_paths_new(struct session *session);
void socket_paths_free(struct socket_paths *paths);

void socket_paths_event(struct socket_paths *paths,
                        const struct cdp_message *event); /* the host's */
void socket_paths_vouch(struct socket_paths *paths, struct gate_question *question);
