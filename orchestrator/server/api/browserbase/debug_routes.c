#include "orchestrator/server/api/browserbase/debug_routes.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/server/sessions/operators.h"

struct debug_routes {
    struct session_lookup lookup;
    struct connect_urls urls;
    struct links *links;
};

/* An auditor's key may not let others watch, so it gets the console's page for both. */
static json_t *make_views(const struct debug_routes *self, const struct request *request,
                          struct active_session *session, struct error *err) {
    AUTO_FREE char *base = address_base(self->urls.address, request);
    AUTO_FREE char *console = memory_format("%s/#/sessions/%s", base, request->params[0]);
    if (!session || !(request->principal->role & DRIVERS))
        return json_pack("{ss ss}", "debuggerUrl", console, "debuggerFullscreenUrl", console);
    const json_t *link = links_provide(self->links, request->principal, session, err);
    if (!link)
        return NULL;
    return json_pack("{ss so}", "debuggerUrl", console, "debuggerFullscreenUrl",
                     connect_link_url(&self->urls, request, session->id, link));
}

static void on_state(void *user, json_t *state, const struct error *failure) {
    struct request *request = user;
    if (failure) {
        http_reply_error(request, failure);
        return;
    }
    const struct debug_routes *self = request->route_user;
    const char *id = request->params[0];
    struct active_session *session =
        registry_find_running(self->lookup.registry, request->principal, id);
    bool connects = session && session->policy->cdp.allow &&
                    principal_may_connect(request->principal, session->key);
    struct error err;
    json_auto_t *views = make_views(self, request, session, &err);
    if (!views) {
        http_reply_error(request, &err);
        return;
    }
    json_t *urls = json_copy(views), *pages = json_array(), *tab;
    size_t index;
    json_array_foreach (json_at(state, "tabs"), index, tab) {
        const char *target = json_text_or(tab, "targetId", "");
        json_t *page = json_pack("{ss ss ss ss}", "id", target, "url", json_text_or(tab, "url", ""),
                                 "title", json_text_or(tab, "title", ""), "faviconUrl", "");
        json_object_update(page, views);
        if (connects)
            json_object_set_new(page, "wsUrl", connect_page_url(&self->urls, request, id, target));
        json_array_append_new(pages, page);
    }
    json_put(urls, "pages", pages);
    if (connects)
        json_put(urls, "wsUrl", connect_url(&self->urls, request, id));
    http_reply_json(request, 200, urls);
}

static bool check_expiry(const struct request *request, const json_t *record, struct error *err) {
    const char *asked = http_query(request, "expiresIn");
    int64_t left = (clock_parse(json_text_or(record, "expiresAt", "")) - clock_wall_ms()) / 1000;
    int64_t seconds = 0;
    return !asked || text_to_number(span_of(asked), left, INT32_MAX, &seconds) ||
           error_set(err, ERR_INVALID,
                     "expiresIn: the URLs last as long as the session, which has %lld seconds "
                     "left; leave it out, or give the session a shorter timeout",
                     (long long)left);
}

static bool show(void *user, struct request *request, struct error *err) {
    static const struct schema fields[] = {{.key = "expiresIn", .type = SCHEMA_TEXT}, {0}};
    static const struct schema query = {.type = SCHEMA_OBJECT, .fields = fields};
    const struct debug_routes *self = user;
    if (!schema_check(&query, request->query, err))
        return false;
    struct active_session *session = session_lookup_running(&self->lookup, request);
    if (!session)
        return true;
    if (!check_expiry(request, session->record, err))
        return false;
    operators_steer(request->principal, session, NULL, on_state, request);
    return true;
}

static const struct route routes[] = {
    {"GET", "/v1/sessions/*/debug", EVERYONE, show, .flags = ROUTE_SESSION},
    {0},
};

void debug_routes_add(struct router *router, struct session_lookup lookup, struct connect_urls urls,
                      struct links *links) {
    struct debug_routes *self = memory_new(sizeof *self);
    *self = (struct debug_routes){lookup, urls, links};
    router_add(router, routes, self);
}
