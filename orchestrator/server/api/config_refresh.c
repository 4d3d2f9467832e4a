#include "orchestrator/server/api/config_refresh.h"

#include "base/text.h"
#include "orchestrator/fleet/config/config_sync.h"
#include "orchestrator/fleet/config/packages.h"
#include "orchestrator/http/http_connection.h"
#include "orchestrator/server/access/extension_store.h"
#include "orchestrator/server/api/route.h"
#include "orchestrator/server/api/routes.h"

bool config_refresh_defers(const struct request *request, const struct error *refusal) {
    const struct server *server = request->owner;
    int64_t length = 0;
    return server->fleet && refusal->kind == ERR_UNAUTHORIZED && !request->key && request->route &&
           !request->route->prepare && !(request->route->roles & NO_KEY) &&
           (routes_presented_key(request) || http_header(request, "cookie")) &&
           !http_header(request, "transfer-encoding") &&
           text_to_number(span_of(json_text_or(request->headers, "content-length", "0")), 0,
                          HTTP_BODY_STEP, &length);
}

static bool lacks(const struct server *server, const char *identity) {
    struct error err;
    return identity &&
           (!(text_equals(identity, "default") || json_object_get(server->identities, identity)) ||
            !packages_check(server->fleet, extension_store_list(server, identity), &err));
}

static bool names_lacking(const struct server *server, const json_t *options) {
    return lacks(server, json_text_at(options, "identity")) ||
           lacks(server, json_text_at(options, "projectId"));
}

/* The routes of keys and identities are rare, so they always see the latest. */
static bool is_wanted(const struct request *request) {
    const struct server *server = request->owner;
    const char *path = request->route->path;
    if (request->route->roles & NO_KEY)
        return false;
    if (!request->key || text_starts(path, "/v1/keys") || text_starts(path, "/v1/identities"))
        return true;
    if (text_starts(path, "/v1/projects/*"))
        return lacks(server, request->params[0]);
    if (!request->is_websocket && !(text_equals(request->method, "POST") && !strchr(path, '*')))
        return false;
    const json_t *own = json_at(request->key, "identities");
    struct error err;
    json_auto_t *body = request->spool_fd < 0 ? http_read_json(request, NULL, &err) : NULL;
    return names_lacking(server, request->query) || names_lacking(server, body) ||
           lacks(server,
                 json_array_size(own) == 1 ? json_string_value(json_array_get(own, 0)) : "default");
}

bool config_refresh_begin(struct request *request, void (*go_on)(void *request)) {
    const struct server *server = request->owner;
    return server->fleet && is_wanted(request) &&
           config_sync_catch_up(server->fleet, go_on, request);
}
