#include "orchestrator/server/api/rest/retention_routes.h"

#include "orchestrator/server/api/reply.h"

static const struct schema reason_fields[] = {
    {.key = "reason", .type = SCHEMA_TEXT, .required = true, .max = 2000}, {0}};

static bool hold(void *retention, struct request *request, struct error *err) {
    json_auto_t *body = http_read_json(request, reason_fields, err);
    if (body)
        retention_hold(retention, request->principal, request->params[0],
                       json_text_at(body, "reason"), reply_ok, request);
    return body != NULL;
}

static bool unhold(void *retention, struct request *request, struct error *err) {
    const struct schema fields[] = {
        reason_fields[0], {.key = "hold", .type = SCHEMA_TEXT, .max = 64}, {0}};
    json_auto_t *body = http_read_json(request, fields, err);
    if (body)
        retention_unhold(retention, request->principal, request->params[0],
                         json_text_at(body, "hold"), json_text_at(body, "reason"), reply_ok,
                         request);
    return body != NULL;
}

static bool erase(void *retention, struct request *request, struct error *err) {
    json_auto_t *body = http_read_json(request, reason_fields, err);
    if (body)
        retention_erase(retention, request->principal, request->params[0],
                        json_text_at(body, "reason"), reply_ok, request);
    return body != NULL;
}

static const struct route routes[] = {
    {"POST", "/v1/sessions/*/hold", RECORD_KEEPERS, hold, ROUTE_SESSION, NULL},
    {"POST", "/v1/sessions/*/unhold", RECORD_KEEPERS, unhold, ROUTE_SESSION, NULL},
    {"POST", "/v1/sessions/*/erase", ROLE_ADMIN, erase, ROUTE_SESSION, NULL},
    {0},
};

void retention_routes_add(struct router *router, struct retention *retention) {
    router_add(router, routes, retention);
}
