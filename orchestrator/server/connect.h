/* The connect URLs. The upgrade is answered only once the session's host has accepted the client,
 * so every failure is an HTTP error with a message. After that, bytes pass between the WebSocket
 * and the host unread (orchestrator/session/clients.h), and each side stops when the other is slow.
 */
#pragma once
#include "orchestrator/server/http.h"
#include "orchestrator/server/server.h"

/* Below address_base. The token is the session's id and a keyed hash of it, so
 * it is stored nowhere and outlives a restart. */
json_t *connect_url(const struct request *request, const char *id);
/* The socket for one page: the connect URL and /devtools/page/TARGET. NULL if that is no id. */
json_t *connect_page_url(const struct request *request, const char *id, const char *target_id);

bool connect_to_session(struct server *server, struct request *request, struct error *err);
bool connect_to_new_session(struct server *server, struct request *request, struct error *err);
