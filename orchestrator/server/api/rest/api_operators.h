/* The routes by which a person steps in: control, approvals, and logging in as an identity. The
 * session's host keeps the state and logs each act. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/server.h"

bool api_control_get(struct server *server, struct request *request, struct error *err);
bool api_control(struct server *server, struct request *request, struct error *err);
bool api_login(struct server *server, struct request *request, struct error *err);
bool api_approvals_list(struct server *server, struct request *request, struct error *err);
bool api_approval_decide(struct server *server, struct request *request, struct error *err);
