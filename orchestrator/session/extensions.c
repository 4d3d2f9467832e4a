#include "orchestrator/session/extensions.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"

struct loading {
    struct session *session;
    json_t *extension; /* in the plan, where it gets its "id" */
};

static json_t *installed(const struct session *session) {
    return json_object_get(session->plan, "extensions");
}

static void fail(struct session *session, const json_t *extension, const char *why) {
    AUTO_FREE char *message =
        memory_format("the extension %s was not loaded: %s; install a release that works, or take "
                      "it away with `vitrine extension remove`",
                      json_text_at(extension, "name"), why);
    session_end(session, "launchFailed", message, NULL);
}

/* The plan's "workers" has each worker's status by its extension's id, which may come later. A
 * script that is evaluated in a worker before it has started crashes the extension. */
static void settle(struct session *session) {
    size_t index;
    json_t *extension;
    json_array_foreach (installed(session), index, extension) {
        const char *id = json_text_at(extension, "id");
        if (!id || json_at(extension, "ready"))
            continue;
        const char *status = json_text_at(json_at(session->plan, "workers"), id);
        if (text_equals(status, "redundant")) {
            fail(session, extension, "its service worker did not start");
        } else if (text_equals(status, "activated") || !json_bool_or(extension, "worker", false)) {
            json_put(extension, "ready", json_true());
            session_step(session, SESSION_LAUNCHING);
        }
    }
}

void extensions_watch(struct session *session, const char *first_tab) {
    if (installed(session))
        cdp_call(session->pipe, first_tab, "ServiceWorker.enable", NULL, NULL, NULL);
}

void extensions_event(struct session *session, const struct cdp_message *event) {
    if (session->state != SESSION_LAUNCHING ||
        !text_equals(event->method, "ServiceWorker.workerVersionUpdated"))
        return;
    struct error err;
    json_auto_t *update = cdp_parse(event->params, &err);
    size_t index;
    json_t *version;
    json_array_foreach (json_at(update, "versions"), index, version) {
        struct span id = url_split(json_span(json_at(version, "scriptURL"))).host;
        AUTO_FREE char *key = memory_format("workers.%.*s", (int)id.len, id.data);
        json_put(session->plan, key, json_string(json_text_or(version, "status", "")));
    }
    settle(session);
}

static void loaded(void *user, const struct cdp_message *reply) {
    AUTO_FREE struct loading *loading = user;
    char id[CDP_ID_SIZE], why[400];
    if (!CDP_GET(reply->result, "id", id)) {
        fail(loading->session, loading->extension,
             CDP_GET(reply->error, "message", why) ? why : "the browser refused it");
        return;
    }
    json_put(loading->extension, "id", json_string(id));
    settle(loading->session);
}

static json_t *path_of(const json_t *extension) {
    return json_sprintf(SANDBOX_EXTENSIONS "/%s", json_text_at(extension, "name"));
}

void extensions_load(struct session *session) {
    /* A worker that starts before any interceptor stays outside those that come later. This one
     * matches nothing, until requests_start gives it the policy's pattern. */
    if (installed(session))
        cdp_call(session->pipe, NULL, "Fetch.enable",
                 json_pack("{s[{ss}]}", "patterns", "urlPattern", "none:"), NULL, NULL);
    size_t index;
    json_t *extension;
    json_array_foreach (installed(session), index, extension) {
        struct loading *loading = memory_new(sizeof *loading);
        *loading = (struct loading){session, extension};
        session_await(session, SESSION_LAUNCHING);
        if (!cdp_call(session->pipe, NULL, "Extensions.loadUnpacked",
                      json_pack("{so}", "path", path_of(extension)), loaded, loading))
            free(loading);
    }
}

json_t *extensions_for_log(const struct session *session) {
    static const char *const kept[] = {"name", "title", "version", "sha256", "id", "drive"};
    json_t *list = installed(session) ? json_array() : NULL, *extension;
    size_t index;
    json_array_foreach (installed(session), index, extension) {
        json_t *entry = json_object();
        for (size_t i = 0; i < COUNT(kept); i++)
            json_object_set(entry, kept[i], json_object_get(extension, kept[i]));
        json_array_append_new(list, entry);
    }
    return list;
}

static bool is_driven(const json_t *extension) {
    return json_bool_or(extension, "drive", false);
}

bool extensions_any_driven(const struct session *session) {
    size_t index;
    json_t *extension;
    json_array_foreach (installed(session), index, extension)
        if (is_driven(extension))
            return true;
    return false;
}

const char *extensions_driven_at(const struct session *session, struct span url) {
    if (!span_starts(url, CDP_EXTENSION_SCHEME))
        return NULL;
    struct span rest = span_from(url, strlen(CDP_EXTENSION_SCHEME)), id = span_cut(&rest, '/');
    size_t index;
    json_t *extension;
    json_array_foreach (installed(session), index, extension)
        if (is_driven(extension) && id.len && span_equals(id, json_text_or(extension, "id", "")))
            return json_text_at(extension, "name");
    return NULL;
}

bool extensions_may_attach(const struct session *session, struct span target_info) {
    char url[64] = ""; /* its start, which is never escaped */
    struct span written = cdp_find(target_info, "url");
    if (written.len > 2)
        snprintf(url, sizeof url, "%.*s", (int)written.len - 2, written.data + 1);
    if (extensions_driven_at(session, span_of(url)))
        return true;
    /* A hidden tab is of this type. It is not recorded, so nobody may work in it. */
    return !cdp_url_is_internal(url) &&
           !(installed(session) && cdp_string_equals(cdp_find(target_info, "type"), "other"));
}

void extensions_list(struct session *session, const struct cdp_command *command,
                     struct cdp_ticket *ticket) {
    (void)command;
    json_t *list = json_array(), *extension;
    size_t index;
    json_array_foreach (installed(session), index, extension)
        if (is_driven(extension))
            json_array_append_new(list,
                                  json_pack("{sO sO sO so sb}", "id", json_at(extension, "id"),
                                            "name", json_at(extension, "title"), "version",
                                            json_at(extension, "version"), "path",
                                            path_of(extension), "enabled", true));
    cdp_ticket_reply(ticket, json_pack("{so}", "extensions", list), NULL);
}
