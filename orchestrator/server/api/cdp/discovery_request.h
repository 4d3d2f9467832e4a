/* Has a session's host run one CDP command for an HTTP request. The host treats that as a client
 * with a single command, so the same rules, log and takeover apply to it. */
#pragma once
#include "orchestrator/http/http.h"
#include "orchestrator/server/sessions/active_session.h"

struct discovery_result {
    struct request *request;
    const char *session;
    const json_t *params, *result;
};

/* Takes `params`. If this returns true, it later answers the request with a failure, or calls
 * `reply` to answer it. */
bool discovery_request_run(struct active_session *session, struct request *request,
                           const char *method, json_t *params,
                           void (*reply)(const struct discovery_result *done), struct error *err);
