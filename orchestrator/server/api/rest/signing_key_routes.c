#include "orchestrator/server/api/rest/signing_key_routes.h"

#include "orchestrator/server/api/reply_now.h"

static bool list_keys(void *keys, struct request *request, struct error *err) {
    return reply_now(request, signing_keys_list(keys, request->principal, err));
}

static bool rotate_key(void *keys, struct request *request, struct error *err) {
    return reply_now(request, signing_keys_rotate(keys, request->principal, err));
}

static const struct route routes[] = {
    {"GET", "/v1/signing-keys", STAFF, .handle = list_keys},
    {"POST", "/v1/signing-keys", ROLE_ADMIN, .handle = rotate_key},
    {0},
};

void signing_key_routes_add(struct router *router, struct signing_keys *keys) {
    router_add(router, routes, keys);
}
