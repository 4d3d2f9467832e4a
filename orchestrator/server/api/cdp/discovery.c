#include "orchestrator/server/api/cdp/discovery.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "base/version.h"
#include "orchestrator/http/websocket.h"
#include "orchestrator/server/api/address.h"
#include "orchestrator/server/api/cdp/connect.h"
#include "orchestrator/server/api/cdp/connect_options.h"
#include "orchestrator/server/api/routes.h"

#define WATCH_MS 250

struct errand;
typedef void reply_fn(const struct errand *errand, const json_t *result);

struct errand {
    struct request *request;
    struct channel *channel;
    struct timer *watch;
    char id[SESSION_ID_SIZE];
    json_t *params;
    reply_fn *reply;
};

static void errand_free(struct errand *errand) {
    channel_close(errand->channel);
    timer_free(errand->watch);
    json_decref(errand->params);
    free(errand);
}

static void on_host_note(void *user, const char *type, json_t *note) {
    struct errand *errand = user;
    if (text_equals(type, "close")) {
        connect_reply_refusal(errand->request, (int)json_int_or(note, "code", 0),
                              json_text_or(note, "reason", ""));
    } else if (!text_equals(type, "answer")) {
        return;
    } else if (json_at(note, "message")) {
        struct error err;
        int64_t kind = json_int_or(note, "kind", 0);
        error_set(&err, kind > 0 && kind < ERR_SYSTEM ? (enum error_kind)kind : ERR_SYSTEM, "%s",
                  json_text_or(note, "message", ""));
        http_reply_error(errand->request, &err);
    } else {
        errand->reply(errand, json_at(note, "result"));
    }
    errand_free(errand);
}

static void give_up(struct errand *errand) {
    connect_reply_refusal(errand->request, WEBSOCKET_ERROR, "the session's host stopped");
    errand_free(errand);
}

static void on_host_gone(void *user) {
    ((struct errand *)user)->channel = NULL;
    give_up(user);
}

/* It waits while a person has control, and must not run later for a client that has left. */
static void watch_client(void *user) {
    struct errand *errand = user;
    if (http_is_gone(errand->request))
        give_up(errand);
    else
        timer_start(errand->watch, WATCH_MS);
}

static bool is_at_root(const struct request *request) {
    return text_starts(request->route->path, "/json");
}

static struct live *find_session(const struct request *request, struct error *err) {
    const char *token = is_at_root(request) ? routes_presented_key(request) : request->params[0];
    struct live *live = connect_find_session(request->owner, token ? token : "", err);
    if (!live && err->kind == ERR_UNAUTHORIZED && is_at_root(request))
        error_set(err, ERR_UNAUTHORIZED,
                  "a session's token is needed; ask below its connectUrl, or send the last part of "
                  "that URL as ?token= or \"Authorization: Bearer\"");
    return live;
}

/* Takes `params`. */
static bool run(struct request *request, const char *method, json_t *params, reply_fn *reply,
                struct error *err) {
    static const struct channel_events events = {on_host_note, NULL, NULL, on_host_gone};
    struct server *server = request->owner;
    json_auto_t *taken = params;
    const struct live *live = find_session(request, err);
    int fd = live ? hosts_dial(server, live->host->id, err) : -1;
    if (fd < 0)
        return false;
    struct errand *errand = memory_new(sizeof *errand);
    *errand = (struct errand){.request = request, .params = json_incref(taken), .reply = reply};
    TEXT_SET(errand->id, live->host->id);
    errand->channel = channel_new(server->loop, fd, &events, errand);
    errand->watch = timer_new(server->loop, watch_client, errand);
    timer_start(errand->watch, WATCH_MS);
    channel_send_note(errand->channel, json_pack("{ss sO s{ss sO*}}", "type", "client", "key",
                                                 json_at(live->record, "key"), "errand", "method",
                                                 method, "params", taken));
    return true;
}

static void reply_version(const struct errand *errand, const json_t *result) {
    http_reply_json(errand->request, 200,
                    json_pack("{sO* sO* sO* sO* so}", "Browser", json_at(result, "product"),
                              "Protocol-Version", json_at(result, "protocolVersion"), "User-Agent",
                              json_at(result, "userAgent"), "V8-Version",
                              json_at(result, "jsVersion"), "webSocketDebuggerUrl",
                              connect_url(errand->request, errand->id)));
}

bool discovery_version(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return run(request, "Browser.getVersion", NULL, reply_version, err);
}

bool discovery_version_for_key(struct server *server, struct request *request, struct error *err) {
    (void)server;
    json_auto_t *options = connect_options(request->query, err);
    if (!options)
        return false;
    AUTO_FREE char *base = address_base(request);
    AUTO_FREE char *url = memory_format("ws%s/connect%s%s", base + strlen("http"),
                                        request->query_text[0] ? "?" : "", request->query_text);
    http_reply_json(request, 200,
                    json_pack("{ss ss so}", "Browser", "Vitrine/" VITRINE_VERSION,
                              "Protocol-Version", "1.3", "webSocketDebuggerUrl",
                              json_clean_span(span_of(url), 2 * HTTP_HEAD_LIMIT)));
    return true;
}

bool discovery_version_for_either(struct server *server, struct request *request,
                                  struct error *err) {
    const char *text = routes_presented_key(request);
    const json_t *key = text ? keys_find(server, text) : NULL;
    if (!key)
        return discovery_version(server, request, err);
    if (!(key_role(key) & DRIVERS))
        return error_set(err, ERR_DENIED, "this key may not start sessions; use another key");
    return discovery_version_for_key(server, request, err);
}

static json_t *describe(const struct errand *errand, const json_t *info) {
    const char *target = json_text_or(info, "targetId", "");
    json_auto_t *socket = connect_page_url(errand->request, errand->id, target);
    return json_pack("{ss ss ss ss ss sO* so*}", "id", target, "type",
                     json_text_or(info, "type", "page"), "title", json_text_or(info, "title", ""),
                     "description", "", "url", json_text_or(info, "url", ""),
                     "webSocketDebuggerUrl", socket, "devtoolsFrontendUrl",
                     connect_devtools_url(socket));
}

static void reply_list(const struct errand *errand, const json_t *infos) {
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(infos); i++)
        json_array_append_new(list, describe(errand, json_array_get(infos, i)));
    http_reply_json(errand->request, 200, list);
}

bool discovery_list(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return run(request, "Target.getTargets", NULL, reply_list, err);
}

static void reply_new(const struct errand *errand, const json_t *result) {
    json_auto_t *info = json_pack("{sO* sO}", "targetId", json_at(result, "targetId"), "url",
                                  json_at(errand->params, "url"));
    http_reply_json(errand->request, 200, describe(errand, info));
}

/* The query is the URL, as it is or escaped as a whole. The session's token must not reach a site,
 * wherever in the query it stands. */
static json_t *read_new_url(const struct request *request, struct error *err) {
    const char *token = is_at_root(request) ? routes_presented_key(request) : request->params[0];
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

bool discovery_new(struct server *server, struct request *request, struct error *err) {
    (void)server;
    json_t *url = read_new_url(request, err);
    return url &&
           run(request, "Target.createTarget", json_pack("{so}", "url", url), reply_new, err);
}

static void reply_activated(const struct errand *errand, const json_t *result) {
    (void)result;
    http_reply(errand->request, 200, "Content-Type: text/plain\r\n", SPAN("Target activated"));
}

static void reply_closing(const struct errand *errand, const json_t *result) {
    (void)result;
    http_reply(errand->request, 200, "Content-Type: text/plain\r\n", SPAN("Target is closing"));
}

static json_t *named_target(const struct request *request) {
    return json_pack("{so}", "targetId", json_clean(request->params[is_at_root(request) ? 0 : 1]));
}

bool discovery_activate(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return run(request, "Target.activateTarget", named_target(request), reply_activated, err);
}

bool discovery_close(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return run(request, "Target.closeTarget", named_target(request), reply_closing, err);
}
