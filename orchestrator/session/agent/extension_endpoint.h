/* The session's own connect URL, served inside the gate to a driven extension. No byte of such a
 * connection goes to the server or the network. It becomes a client like any other (clients.h).
 *
 * The host frames this WebSocket itself (identity/gate/websocket_frames.h). libwebsockets would
 * bring OpenSSL into every host, and slow the start of each session for the sake of these few. */
#pragma once
#include "orchestrator/session/agent/clients.h"
#include "orchestrator/session/browser/extensions.h"

struct extension_endpoint;
extern const struct part extension_endpoint_part;

struct extension_endpoint *extension_endpoint_new(struct session *session,
                                                  const struct extensions *extensions,
                                                  struct clients *clients);

/* `head` is all that the browser has sent on the WebSocket `fd`, up to the end of its headers. True
 * if it asks for this session's connect URL. It is then answered, on a copy of `fd`. */
bool extension_endpoint_take(void *endpoint, struct span head, int fd);
