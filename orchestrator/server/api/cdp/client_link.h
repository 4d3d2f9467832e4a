/* Joins an agent's WebSocket to its session's host. The upgrade is answered only once the host has
 * accepted the client, so every failure to connect is an HTTP error with a message. After that,
 * bytes pass unread, and each side stops when the other is slow. */
#pragma once
#include "orchestrator/http/websocket.h"
#include "orchestrator/server/sessions/active_session.h"

/* `request` has passed websocket_check_request. `page` is a target's id, or NULL for the whole
 * browser. If this returns true, the request is answered later. */
bool client_link_open(struct websockets *websockets, struct active_session *session,
                      struct request *request, const char *page, struct error *err);

/* Answers a request whose client the host has turned away with MESSAGE_CLOSE. */
void client_link_refuse(struct request *request, int close_code, const char *reason);
