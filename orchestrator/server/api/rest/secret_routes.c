#include "orchestrator/server/api/rest/secret_routes.h"

#include "identity/secrets/client_certificate.h"
#include "orchestrator/server/api/reply.h"
#include "orchestrator/server/api/reply_now.h"

static bool list_secrets(void *secrets, struct request *request, struct error *err) {
    return reply_now(request,
                     secret_service_list(secrets, request->principal, request->params[0], err));
}

static bool set_secret(void *secrets, struct request *request, struct error *err) {
    static const struct schema fields[] = {
        {.key = "value", .type = SCHEMA_TEXT, .required = true, .max = CLIENT_CERTIFICATE_LIMIT},
        {0}};
    json_auto_t *body = http_read_json(request, fields, err);
    if (!body)
        return false;
    secret_service_set(secrets, request->principal, request->params[0], request->params[1],
                       json_span(json_at(body, "value")), reply_ok, request);
    return true;
}

static bool delete_secret(void *secrets, struct request *request, struct error *err) {
    (void)err;
    secret_service_delete(secrets, request->principal, request->params[0], request->params[1],
                          reply_ok, request);
    return true;
}

#define FLAGS (ROUTE_IDENTITY | ROUTE_FRESH_CONFIG)

static const struct route routes[] = {
    {"GET", "/v1/identities/*/secrets", ROLE_ADMIN, list_secrets, .flags = FLAGS},
    {"PUT", "/v1/identities/*/secrets/*", ROLE_ADMIN, set_secret, .flags = FLAGS},
    {"DELETE", "/v1/identities/*/secrets/*", ROLE_ADMIN, delete_secret, .flags = FLAGS},
    {0},
};

void secret_routes_add(struct router *router, struct secret_service *secrets) {
    router_add(router, routes, secrets);
}
