#include "orchestrator/server/api/rest/key_routes.h"

#include "orchestrator/server/api/reply.h"
#include "orchestrator/server/api/reply_now.h"

static bool list_keys(void *keys, struct request *request, struct error *err) {
    return reply_now(request, keys_list(keys, request->principal, err));
}

static bool create_key(void *keys, struct request *request, struct error *err) {
    json_auto_t *options = http_read_json(request, NULL, err);
    if (!options)
        return false;
    keys_create(keys, request->principal, options, reply_created, request);
    return true;
}

static bool revoke_key(void *keys, struct request *request, struct error *err) {
    (void)err;
    keys_revoke(keys, request->principal, request->params[0], reply_ok, request);
    return true;
}

static const struct route routes[] = {
    {"GET", "/v1/keys", ROLE_ADMIN, list_keys, .flags = ROUTE_FRESH_CONFIG},
    {"POST", "/v1/keys", ROLE_ADMIN, create_key, .flags = ROUTE_FRESH_CONFIG},
    {"DELETE", "/v1/keys/*", ROLE_ADMIN, revoke_key, .flags = ROUTE_FRESH_CONFIG},
    {0},
};

void key_routes_add(struct router *router, struct keys *keys) {
    router_add(router, routes, keys);
}
