#include "orchestrator/server/api/rest/link_routes.h"

#include "base/memory.h"
#include "orchestrator/server/api/reply_now.h"

struct link_routes {
    struct session_lookup lookup;
    struct connect_urls urls;
    struct links *links;
};

static bool create(void *user, struct request *request, struct error *err) {
    const struct link_routes *self = user;
    json_auto_t *options = http_read_json(request, NULL, err);
    struct active_session *session =
        options ? session_lookup_running(&self->lookup, request) : NULL;
    if (!session)
        return options != NULL;
    json_t *link =
        json_deep_copy(links_create(self->links, request->principal, session, options, err));
    if (!link)
        return false;
    json_put(link, "url", connect_link_url(&self->urls, request, session->id, link));
    http_reply_json(request, 201, link);
    return true;
}

static bool end_link(void *user, struct request *request, struct error *err) {
    const struct link_routes *self = user;
    struct active_session *session = session_lookup_running(&self->lookup, request);
    if (!session)
        return true;
    return reply_now(request, json_deep_copy(links_revoke(self->links, request->principal, session,
                                                          request->params[1], err)));
}

static const struct route routes[] = {
    {"POST", "/v1/sessions/*/links", DRIVERS, create, .flags = ROUTE_SESSION},
    {"DELETE", "/v1/sessions/*/links/*", DRIVERS, end_link, .flags = ROUTE_SESSION},
    {0},
};

void link_routes_add(struct router *router, struct session_lookup lookup, struct connect_urls urls,
                     struct links *links) {
    struct link_routes *self = memory_new(sizeof *self);
    *self = (struct link_routes){lookup, urls, links};
    router_add(router, routes, self);
}
