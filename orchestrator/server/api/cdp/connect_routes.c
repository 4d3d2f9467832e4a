#include "orchestrator/server/api/cdp/connect_routes.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/server/api/cdp/client_link.h"
#include "orchestrator/server/api/cdp/connect_options.h"
#include "orchestrator/server/api/reply.h"

struct connect_routes {
    struct session_lookup lookup;
    struct starting *starting;
    struct websockets *websockets;
};

/* A second parameter names one page. */
static bool join(void *user, struct request *request, struct error *err) {
    const struct connect_routes *self = user;
    const char *page = *request->params[1] ? request->params[1] : NULL;
    struct active_session *session = session_lookup_token(&self->lookup, request->params[0], err);
    if (!session)
        return false;
    if (page && !text_is_name(page))
        return error_set(err, ERR_NOT_FOUND, "this is no page's id; /json/list has them");
    return websocket_check_request(request, err) &&
           client_link_open(self->websockets, session, request, page, err);
}

static void on_started(void *user, struct active_session *session, const struct error *failure) {
    struct request *request = user;
    const struct connect_routes *self = request->route_user;
    struct error err;
    request->on_abandoned = NULL;
    if (failure || !client_link_open(self->websockets, session, request, NULL, &err))
        http_reply_error(request, failure ?: &err);
}

static bool start(void *user, struct request *request, struct error *err) {
    const struct connect_routes *self = user;
    if (!websocket_check_request(request, err))
        return false;
    json_auto_t *options = connect_options(request->query, err);
    if (!options)
        return false;
    reply_await_start(request, starting_begin(self->starting, request->principal, options,
                                              ADMIT_CDP_CLIENT, on_started, request));
    return true;
}

static bool refuse_playwright(void *user, struct request *request, struct error *err) {
    (void)user;
    (void)request;
    return error_set(
        err, ERR_INVALID,
        "Vitrine speaks CDP, and not Playwright's own protocol; leave out /playwright, "
        "and call chromium.connectOverCDP in place of connect");
}

#define BY_TOKEN (ROUTE_NO_KEY | ROUTE_DEVTOOLS_ORIGIN | ROUTE_RUNNING_SESSION)

static const struct route routes[] = {
    {"WS", "/devtools/browser/*", 0, join, .flags = BY_TOKEN},
    {"WS", "/devtools/browser/*/devtools/page/*", 0, join, .flags = BY_TOKEN},
    {"WS", "", DRIVERS, start, .flags = ROUTE_NAMES_IDENTITY},
    {"WS", "/connect", DRIVERS, start, .flags = ROUTE_NAMES_IDENTITY},
    {"WS", "/chromium", DRIVERS, start, .flags = ROUTE_NAMES_IDENTITY},
    {"WS", "/chrome", DRIVERS, start, .flags = ROUTE_NAMES_IDENTITY},
    {"WS", "/chromium/playwright", DRIVERS, .handle = refuse_playwright},
    {"WS", "/chrome/playwright", DRIVERS, .handle = refuse_playwright},
    {0},
};

void connect_routes_add(struct router *router, struct session_lookup lookup,
                        struct starting *starting, struct websockets *websockets) {
    struct connect_routes *self = memory_new(sizeof *self);
    *self = (struct connect_routes){lookup, starting, websockets};
    router_add(router, routes, self);
}
