#include "orchestrator/server/api/router.h"

#include "base/memory.h"
#include "base/text.h"

#include <assert.h>

struct router {
    struct router_needs needs;
    struct {
        const struct route *routes;
        void *user;
    } tables[ROUTER_MAX_TABLES];
    size_t table_count;
};

/* Parameters are never decoded, because no valid one needs an escape. */
static bool path_matches(const char *pattern, struct request *request) {
    struct span wanted = span_of(pattern), given = span_of(request->path);
    if (given.len && given.data[given.len - 1] == '/')
        given.len--;
    memset(request->params, 0, sizeof request->params);
    for (size_t params = 0; wanted.data && given.data;) {
        struct span want = span_cut(&wanted, '/'), got = span_cut(&given, '/');
        if (span_equals(want, "*")) {
            if (!got.len || !span_copy(got, request->params[params++], HTTP_PARAM_SIZE))
                return false;
        } else if (want.len != got.len || memcmp(want.data, got.data, got.len) != 0) {
            return false;
        }
    }
    return !wanted.data && !given.data;
}

static bool find_route(const struct router *router, struct request *request, struct error *err) {
    const char *method = text_equals(request->method, "HEAD") ? "GET" : request->method;
    if (request->is_websocket && text_equals(request->method, "GET"))
        method = "WS";
    error_set(err, ERR_NOT_FOUND, "there is no such route; docs/api.md lists them");
    for (size_t i = 0; i < router->table_count; i++) {
        for (const struct route *route = router->tables[i].routes; route->path; route++) {
            if (!path_matches(route->path, request))
                continue;
            if (text_equals(route->method, method)) {
                request->route = route;
                request->route_user = router->tables[i].user;
                return true;
            }
            if (text_equals(route->method, "WS"))
                error_set(err, ERR_INVALID,
                          "this is a WebSocket address; give it to a client as %s://",
                          request->is_https ? "wss" : "ws");
            else
                error_set(err, ERR_METHOD,
                          "this route does not take %s; docs/api.md lists the methods", method);
        }
    }
    if (err->kind == ERR_NOT_FOUND)
        router->needs.explain_missing(request->path, err);
    return false;
}

static bool check_access(const struct request *request, struct error *err) {
    const struct route *route = request->route;
    if (route->flags & ROUTE_NO_KEY)
        return true;
    const char *identity = route->flags & ROUTE_IDENTITY ? request->params[0] : NULL;
    return principal_check(request->principal, route->roles, identity, err);
}

static void on_diverted(struct request *request, struct span unread) {
    forwarder_pass_on(&((struct router *)request->owner)->needs.forwarder, request, unread);
}

static bool authorize(const struct router *router, struct request *request, struct error *err) {
    if (!check_access(request, err))
        return false;
    if (!forwarder_is_needed(&router->needs.forwarder, request))
        return true;
    if (!forwarder_check_room(&router->needs.forwarder, request, err))
        return false;
    request->divert = on_diverted;
    return true;
}

/* A request without a route is authenticated too, so that a stranger learns of no route. */
static bool on_head(struct request *request, struct error *err) {
    const struct router *router = request->owner;
    if (!forwarder_check_sender(request, err))
        return false;
    bool has_route = find_route(router, request, err);
    if (!authenticate(&router->needs.authentication, request, err))
        return config_refresh_may_help(&router->needs.refresh, request, err);
    if (!has_route || !authorize(router, request, err))
        return false;
    if (request->divert || !request->route->prepare)
        return true;
    return request->route->prepare(request->route_user, request, err);
}

static bool handle(struct request *request, struct error *err) {
    const struct router *router = request->owner;
    if (request->principal || request->route->flags & ROUTE_NO_KEY) {
        if (!check_access(request, err)) /* the key may have been revoked while the body came */
            return false;
    } else { /* its key was unknown, and the keys have been refreshed since */
        if (!authenticate(&router->needs.authentication, request, err) ||
            !authorize(router, request, err))
            return false;
    }
    if (!request->divert)
        return request->route->handle(request->route_user, request, err);
    request->divert(request, bytes_span(&request->body));
    return true;
}

static void on_config_fresh(void *request, const struct error *failure) {
    (void)failure;
    struct error err;
    if (!handle(request, &err))
        http_reply_error(request, &err);
}

static bool on_request(struct request *request, struct error *err) {
    const struct router *router = request->owner;
    if (config_refresh_begin(&router->needs.refresh, request, on_config_fresh))
        return true;
    return handle(request, err);
}

static void on_end(struct request *request) {
    principal_unref(request->principal);
}

struct router *router_new(struct router_needs needs) {
    struct router *router = memory_new(sizeof *router);
    router->needs = needs;
    return router;
}

void router_add(struct router *router, const struct route *routes, void *user) {
    assert(router->table_count < ROUTER_MAX_TABLES);
    router->tables[router->table_count].routes = routes;
    router->tables[router->table_count++].user = user;
}

const struct route *router_table(const struct router *router, size_t index) {
    return index < router->table_count ? router->tables[index].routes : NULL;
}

const struct forwarder *router_forwarder(const struct router *router) {
    return &router->needs.forwarder;
}

void router_listen(struct router *router, uv_loop_t *loop, int fd, const struct tls_port *tls) {
    static const struct http_events events = {on_head, on_request, http_reply_error, on_end};
    router->needs.forwarder.http = http_new(loop, fd, tls, &events, router);
}
