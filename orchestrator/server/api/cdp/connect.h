/* The connect URLs. The upgrade is answered only once the session's host has accepted the client,
 * so every failure is an HTTP error with a message. After that, bytes pass between the WebSocket
 * and the host unread (orchestrator/session/agent/clients.h), and each side stops when the other is slow.
 */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/sessions/sessions.h"

/* Below address_base. The token is the session's id and a keyed hash of it, so
 * it is stored nowhere and outlives a restart. */
json_t *connect_url(const struct request *request, const char *id);
/* The socket for one page: the connect URL and /devtools/page/TARGET. NULL if that is no id. */
json_t *connect_page_url(const struct request *request, const char *id, const char *target_id);
/* Where Chrome's own front end opens that socket. */
json_t *connect_devtools_url(const json_t *page_url);

bool connect_is_token(const struct server *server, const char *token); /* of any session */
/* The running session that a token opens. */
struct live *connect_find_session(const struct server *server, const char *token,
                                  struct error *err);
/* Answers a request whose client the host has turned away with a "close" note. */
void connect_reply_refusal(struct request *request, int close_code, const char *reason);

bool connect_to_page(struct server *server, struct request *request, struct error *err);
bool connect_to_session(struct server *server, struct request *request, struct error *err);
bool connect_to_new_session(struct server *server, struct request *request, struct error *err);
bool connect_refuse_playwright(struct server *server, struct request *request, struct error *err);

char *connect_token(const struct server *server, const char *id); /* the caller frees it */
