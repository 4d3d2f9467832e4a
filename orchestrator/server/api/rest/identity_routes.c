#include "orchestrator/server/api/rest/identity_routes.h"

#include "orchestrator/server/api/reply.h"
#include "orchestrator/server/api/reply_now.h"

static bool list_identities(void *identities, struct request *request, struct error *err) {
    return reply_now(request, identities_list(identities, request->principal, err));
}

static bool show_identity(void *identities, struct request *request, struct error *err) {
    return reply_now(request,
                     identities_show(identities, request->principal, request->params[0], err));
}

static bool apply_policy(void *identities, struct request *request, struct error *err) {
    const char *name = request->params[0], *check = http_query(request, "check");
    struct span text = bytes_span(&request->body);
    if (!check) {
        identities_apply(identities, request->principal, name, text, reply_ok, request);
        return true;
    }
    if (!text_equals(check, "true"))
        return error_set(err, ERR_INVALID, "check: must be true, or left out");
    return reply_now(request,
                     identities_check_policy(identities, request->principal, name, text, err));
}

static bool delete_identity(void *identities, struct request *request, struct error *err) {
    (void)err;
    identities_delete(identities, request->principal, request->params[0], reply_ok, request);
    return true;
}

static bool pause_identity(void *identities, struct request *request, struct error *err) {
    static const struct schema fields[] = {{.key = "reason", .type = SCHEMA_TEXT, .max = 2000},
                                           {0}};
    json_auto_t *body = http_read_json(request, fields, err);
    if (body)
        identities_pause(identities, request->principal, request->params[0],
                         json_text_at(body, "reason"), reply_ok, request);
    return body != NULL;
}

static bool resume_identity(void *identities, struct request *request, struct error *err) {
    (void)err;
    identities_resume(identities, request->principal, request->params[0], reply_ok, request);
    return true;
}

static bool list_paused(void *identities, struct request *request, struct error *err) {
    return reply_now(request, identities_list_paused(identities, request->principal, err));
}

#define FLAGS (ROUTE_IDENTITY | ROUTE_FRESH_CONFIG)

static const struct route routes[] = {
    {"GET", "/v1/identities", STAFF, list_identities, .flags = ROUTE_FRESH_CONFIG},
    {"GET", "/v1/identities/*", STAFF, show_identity, .flags = FLAGS},
    {"PUT", "/v1/identities/*", ROLE_ADMIN, apply_policy, .flags = FLAGS},
    {"DELETE", "/v1/identities/*", ROLE_ADMIN, delete_identity, .flags = FLAGS},
    {"POST", "/v1/identities/*/pause", OPERATORS, pause_identity, .flags = FLAGS},
    {"POST", "/v1/identities/*/resume", ROLE_ADMIN, resume_identity, .flags = FLAGS},
    {"GET", "/v1/pauses", STAFF, list_paused, .flags = ROUTE_FRESH_CONFIG},
    {0},
};

void identity_routes_add(struct router *router, struct identities *identities) {
    router_add(router, routes, identities);
}
