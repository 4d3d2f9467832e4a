#include "orchestrator/server/api/cdp/discovery_routes.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "base/version.h"
#include "orchestrator/server/api/cdp/connect_options.h"
#include "orchestrator/server/api/cdp/discovery_request.h"
#include "orchestrator/server/api/cdp/protocol.h"

struct discovery_routes {
    struct session_lookup lookup;
    struct connect_urls urls;
    const struct keys *keys;
    const struct sandbox_settings *sandbox;
    char *protocol; /* NULL until it is first asked for, and "" if the browser has none */
};

static const struct connect_urls *urls_of(const struct request *request) {
    return &((const struct discovery_routes *)request->route_user)->urls;
}

static bool is_at_root(const struct request *request) {
    return request->route->flags & ROUTE_TOKEN_AS_KEY;
}

static const char *token_of(const struct request *request) {
    return is_at_root(request) ? route_presented_key(request) : request->params[0];
}

/* Takes `params`. */
static bool run(const struct discovery_routes *self, struct request *request, const char *method,
                json_t *params, void (*reply)(const struct discovery_result *done),
                struct error *err) {
    struct active_session *session =
        session_lookup_token(&self->lookup, token_of(request) ?: "", err);
    if (session)
        return discovery_request_run(session, request, method, params, reply, err);
    json_decref(params);
    if (err->kind == ERR_UNAUTHORIZED && is_at_root(request))
        error_set(err, ERR_UNAUTHORIZED,
                  "a session's token is needed; ask below its connectUrl, or send the last part of "
                  "that URL as ?token= or \"Authorization: Bearer\"");
    return false;
}

static void reply_version(const struct discovery_result *done) {
    const json_t *result = done->result;
    http_reply_json(done->request, 200,
                    json_pack("{sO* sO* sO* sO* so}", "Browser", json_at(result, "product"),
                              "Protocol-Version", json_at(result, "protocolVersion"), "User-Agent",
                              json_at(result, "userAgent"), "V8-Version",
                              json_at(result, "jsVersion"), "webSocketDebuggerUrl",
                              connect_url(urls_of(done->request), done->request, done->session)));
}

static bool show_version(void *self, struct request *request, struct error *err) {
    return run(self, request, "Browser.getVersion", NULL, reply_version, err);
}

/* For an API key this names the socket that starts a session, and starts none itself. */
static bool show_version_for_key(void *user, struct request *request, struct error *err) {
    const struct discovery_routes *self = user;
    json_auto_t *options = connect_options(request->query, err);
    if (!options)
        return false;
    AUTO_FREE char *base = address_base(self->urls.address, request);
    AUTO_FREE char *url = memory_format("ws%s/connect%s%s", base + strlen("http"),
                                        request->query_text[0] ? "?" : "", request->query_text);
    http_reply_json(request, 200,
                    json_pack("{ss ss so}", "Browser", "Vitrine/" VITRINE_VERSION,
                              "Protocol-Version", "1.3", "webSocketDebuggerUrl",
                              json_clean_span(span_of(url), 2 * HTTP_HEAD_LIMIT)));
    return true;
}

static bool show_version_for_either(void *user, struct request *request, struct error *err) {
    const struct discovery_routes *self = user;
    const char *text = route_presented_key(request);
    const struct principal *key = text ? keys_find(self->keys, text) : NULL;
    if (!key)
        return show_version(user, request, err);
    if (!(key->role & DRIVERS))
        return error_set(err, ERR_DENIED, "this key may not start sessions; use another key");
    return show_version_for_key(user, request, err);
}

/* Where Chrome's own front end opens a page's socket. */
static json_t *devtools_url(const json_t *page_url) {
    const char *url = json_string_value(page_url);
    if (!url)
        return NULL;
    const char *rest = strstr(url, "://");
    return json_sprintf("devtools://devtools/bundled/inspector.html?%.*s=%s", (int)(rest - url),
                        url, rest + strlen("://"));
}

static json_t *describe(const struct discovery_result *done, const json_t *info) {
    const char *target = json_text_or(info, "targetId", "");
    json_auto_t *socket =
        connect_page_url(urls_of(done->request), done->request, done->session, target);
    return json_pack("{ss ss ss ss ss sO* so*}", "id", target, "type",
                     json_text_or(info, "type", "page"), "title", json_text_or(info, "title", ""),
                     "description", "", "url", json_text_or(info, "url", ""),
                     "webSocketDebuggerUrl", socket, "devtoolsFrontendUrl", devtools_url(socket));
}

static void reply_list(const struct discovery_result *done) {
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(done->result); i++)
        json_array_append_new(list, describe(done, json_array_get(done->result, i)));
    http_reply_json(done->request, 200, list);
}

static bool list_targets(void *self, struct request *request, struct error *err) {
    return run(self, request, "Target.getTargets", NULL, reply_list, err);
}

static void reply_opened(const struct discovery_result *done) {
    json_auto_t *info = json_pack("{sO* sO}", "targetId", json_at(done->result, "targetId"), "url",
                                  json_at(done->params, "url"));
    http_reply_json(done->request, 200, describe(done, info));
}

/* The query is the URL, as it is or escaped as a whole. The session's token must not reach a site,
 * wherever in the query it stands. */
static json_t *read_new_url(const struct request *request, struct error *err) {
    const char *token = token_of(request);
    AUTO_BYTES struct bytes written = {.limit = HTTP_HEAD_LIMIT};
    AUTO_BYTES struct bytes plain = {.limit = HTTP_HEAD_LIMIT};
    for (struct span rest = span_of(request->query_text); rest.data;) {
        struct span part = span_cut(&rest, '&');
        if (part.len && !(token && span_contains(part, token)) &&
            !bytes_format(&written, err, "%s%.*s", written.len ? "&" : "", (int)part.len,
                          part.data))
            return NULL;
    }
    struct span url = written.len ? bytes_span(&written) : SPAN("about:blank");
    if (span_contains(url, ":"))
        return json_clean_span(url, 3 * HTTP_HEAD_LIMIT);
    return url_decode(url, false, &plain, err)
               ? json_clean_span(bytes_span(&plain), 3 * HTTP_HEAD_LIMIT)
               : NULL;
}

static bool open_target(void *self, struct request *request, struct error *err) {
    json_t *url = read_new_url(request, err);
    return url && run(self, request, "Target.createTarget", json_pack("{so}", "url", url),
                      reply_opened, err);
}

static void reply_activated(const struct discovery_result *done) {
    http_reply(done->request, 200, "Content-Type: text/plain\r\n", SPAN("Target activated"));
}

static void reply_closing(const struct discovery_result *done) {
    http_reply(done->request, 200, "Content-Type: text/plain\r\n", SPAN("Target is closing"));
}

static json_t *named_target(const struct request *request) {
    return json_pack("{so}", "targetId", json_clean(request->params[is_at_root(request) ? 0 : 1]));
}

static bool activate_target(void *self, struct request *request, struct error *err) {
    return run(self, request, "Target.activateTarget", named_target(request), reply_activated, err);
}

static bool close_target(void *self, struct request *request, struct error *err) {
    return run(self, request, "Target.closeTarget", named_target(request), reply_closing, err);
}

static bool show_protocol(void *user, struct request *request, struct error *err) {
    struct discovery_routes *self = user;
    if (!self->protocol)
        self->protocol = protocol_read(self->sandbox) ?: memory_text("");
    if (!*self->protocol)
        return error_set(err, ERR_NOT_FOUND,
                         "this Chromium's .pak files hold no description of the protocol; have the "
                         "client use its own, as with chrome-remote-interface's {local: true}");
    http_reply(request, 200, "Content-Type: application/json\r\n", span_of(self->protocol));
    return true;
}

#define AT_ROOT (ROUTE_NO_KEY | ROUTE_KEY_IN_URL | ROUTE_TOKEN_AS_KEY)
#define BELOW_URL (ROUTE_NO_KEY | ROUTE_RUNNING_SESSION)

static const struct route routes[] = {
    {"GET", "/json/protocol", 0, show_protocol, .flags = ROUTE_NO_KEY},
    {"GET", "/json/version", 0, show_version_for_either, .flags = AT_ROOT},
    {"GET", "/json", 0, list_targets, .flags = AT_ROOT},
    {"GET", "/json/list", 0, list_targets, .flags = AT_ROOT},
    {"PUT", "/json/new", 0, open_target, .flags = AT_ROOT},
    {"GET", "/json/activate/*", 0, activate_target, .flags = AT_ROOT},
    {"GET", "/json/close/*", 0, close_target, .flags = AT_ROOT},
    {"GET", "/devtools/browser/*/json/protocol", 0, show_protocol, .flags = BELOW_URL},
    {"GET", "/devtools/browser/*/json/version", 0, show_version, .flags = BELOW_URL},
    {"GET", "/devtools/browser/*/json", 0, list_targets, .flags = BELOW_URL},
    {"GET", "/devtools/browser/*/json/list", 0, list_targets, .flags = BELOW_URL},
    {"PUT", "/devtools/browser/*/json/new", 0, open_target, .flags = BELOW_URL},
    {"GET", "/devtools/browser/*/json/activate/*", 0, activate_target, .flags = BELOW_URL},
    {"GET", "/devtools/browser/*/json/close/*", 0, close_target, .flags = BELOW_URL},
    {"GET", "/connect/json/version", DRIVERS, show_version_for_key, .flags = ROUTE_KEY_IN_URL},
    {"GET", "/chromium/json/version", DRIVERS, show_version_for_key, .flags = ROUTE_KEY_IN_URL},
    {"GET", "/chrome/json/version", DRIVERS, show_version_for_key, .flags = ROUTE_KEY_IN_URL},
    {0},
};

void discovery_routes_add(struct router *router, struct session_lookup lookup,
                          struct connect_urls urls, const struct keys *keys,
                          const struct sandbox_settings *sandbox) {
    struct discovery_routes *self = memory_new(sizeof *self);
    *self = (struct discovery_routes){lookup, urls, keys, sandbox, NULL};
    router_add(router, routes, self);
}
