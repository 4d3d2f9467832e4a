/* The routes that make, show and end sessions. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/sessions/sessions.h"

bool api_ready(struct server *server, struct request *request, struct error *err);
bool api_session_create(struct server *server, struct request *request, struct error *err);
bool api_sessions_list(struct server *server, struct request *request, struct error *err);
bool api_session_get(struct server *server, struct request *request, struct error *err);
bool api_session_release(struct server *server, struct request *request, struct error *err);

/* Answers the request, or returns false to answer it with the error. */
typedef bool session_handler(struct request *request, const json_t *record, struct error *err);

/* Runs `handler` on the session that the route names, if the key may see it. For a session that is
 * ending, it waits for the seal. With `fresh`, a running one first reports its usage and files. */
bool api_with_session(struct request *request, bool fresh, session_handler *handler,
                      struct error *err);
/* The session that the route names, if the key may see it and it runs. Else NULL, and the request
 * has been answered, or will be. */
struct live *api_running_session(struct request *request);
json_t *api_present_session(const struct request *request, const json_t *record);
/* The same for a session that another node runs; `attention` is as in struct live. */
json_t *api_present_attended(const struct request *request, const json_t *record,
                             const json_t *attention);

bool api_may_see(const json_t *key, const json_t *record);
bool api_may_connect(const json_t *key, const json_t *record);
bool api_session_not_found(const char *id, struct error *err); /* returns false */
bool api_check_not_erased(const json_t *record, struct error *err);
bool api_check_not_lost(const json_t *record, struct error *err);
bool api_check_sealed(const json_t *record, struct error *err); /* and not erased */
