#include "orchestrator/server/api/rest/operator_routes.h"

#include "base/memory.h"
#include "orchestrator/server/api/reply.h"

struct operator_routes {
    struct session_lookup lookup;
    struct operators *operators;
};

static void steer(const struct operator_routes *self, struct request *request, json_t *command) {
    struct active_session *session = session_lookup_running(&self->lookup, request);
    if (session)
        operators_steer(request->principal, session, command, reply_ok, request);
}

static bool show_control(void *self, struct request *request, struct error *err) {
    (void)err;
    steer(self, request, NULL);
    return true;
}

static bool control(void *self, struct request *request, struct error *err) {
    json_auto_t *command = http_read_json(request, NULL, err);
    if (!command || !operators_check_command(command, err))
        return false;
    steer(self, request, command);
    return true;
}

static bool list_approvals(void *user, struct request *request, struct error *err) {
    (void)err;
    const struct operator_routes *self = user;
    operators_list_approvals(self->operators, request->principal, reply_ok, request);
    return true;
}

static bool decide(void *user, struct request *request, struct error *err) {
    const struct operator_routes *self = user;
    json_auto_t *body = http_read_json(request, NULL, err);
    return body && operators_decide(self->operators, request->principal, request->params[0], body,
                                    reply_ok, request, err);
}

static const struct route routes[] = {
    {"GET", "/v1/sessions/*/control", EVERYONE | LINKS, show_control, .flags = ROUTE_SESSION},
    {"POST", "/v1/sessions/*/control", OPERATORS | ROLE_CONTROL_LINK, control,
     .flags = ROUTE_SESSION},
    {"GET", "/v1/approvals", OPERATORS, .handle = list_approvals},
    {"POST", "/v1/approvals/*", OPERATORS, decide, .flags = ROUTE_RUNNING_SESSION},
    {0},
};

void operator_routes_add(struct router *router, struct session_lookup lookup,
                         struct operators *operators) {
    struct operator_routes *self = memory_new(sizeof *self);
    *self = (struct operator_routes){lookup, operators};
    router_add(router, routes, self);
}
