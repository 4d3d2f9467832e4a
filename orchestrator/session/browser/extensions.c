#include "orchestrator/session/browser/extensions.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/sandbox/extension_folder.h"

struct extension {
    struct extensions *extensions;
    const struct launch_extension *installed;
    char id[CDP_ID_SIZE]; /* "" until the browser has loaded it */
    bool is_ready;
};

struct extensions {
    struct session *session;
    struct interceptor *interceptor;
    struct extension_folder folder;
    struct extension items[EXTENSION_MAX_COUNT]; /* as in the plan */
    size_t count;                                /* 0 until they are being loaded */
    json_t *worker_statuses; /* by extension id; a status may come before the id is known */
};

static const struct launch_settings *settings_of(const struct extensions *extensions) {
    return &extensions->session->plan.settings;
}

const char *extensions_unpack(struct extensions *extensions, struct error *err) {
    if (!extension_folder_make(&extensions->folder, &extensions->session->plan, err))
        return NULL;
    return extensions->folder.path;
}

int extensions_folder_fd(const struct extensions *extensions) {
    return extensions->folder.path[0] ? extensions->folder.fd : -1;
}

void extensions_remove_files(struct extensions *extensions) {
    extension_folder_remove(&extensions->folder);
}

static void fail_launch(const struct extension *extension, const char *why) {
    AUTO_FREE char *message =
        memory_format("the extension %s was not loaded: %s; install a release that works, or take "
                      "it away with `vitrine extension remove`",
                      extension->installed->name, why);
    session_end(extension->extensions->session, "launchFailed", message, NULL);
}

/* The launch has to wait for the worker, because a script that is evaluated in a worker before it
 * has started crashes the extension. */
static void check_ready(struct extension *extension) {
    struct extensions *extensions = extension->extensions;
    if (!extension->id[0] || extension->is_ready)
        return;
    const char *status =
        json_string_value(json_object_get(extensions->worker_statuses, extension->id));
    if (text_equals(status, "redundant")) {
        fail_launch(extension, "its service worker did not start");
    } else if (text_equals(status, "activated") || !extension->installed->has_worker) {
        extension->is_ready = true;
        session_step(extensions->session, SESSION_LAUNCHING);
    }
}

static bool on_cdp_event(void *user, const struct cdp_message *event) {
    struct extensions *extensions = user;
    if (extensions->session->state != SESSION_LAUNCHING ||
        !text_equals(event->method, "ServiceWorker.workerVersionUpdated"))
        return false;
    struct error err;
    json_auto_t *update = cdp_parse(event->params, &err);
    size_t index;
    json_t *version;
    json_array_foreach (json_at(update, "versions"), index, version) {
        struct span id = url_split(json_span(json_at(version, "scriptURL"))).host;
        json_object_setn(extensions->worker_statuses, id.data, id.len, json_at(version, "status"));
    }
    for (size_t i = 0; i < extensions->count; i++)
        check_ready(&extensions->items[i]);
    return true;
}

static void on_loaded(void *user, const struct cdp_message *reply) {
    struct extension *extension = user;
    char why[400];
    if (CDP_GET(reply->result, "id", extension->id))
        check_ready(extension);
    else if (CDP_GET(reply->error, "message", why))
        fail_launch(extension, why);
    else
        fail_launch(extension, "the browser refused it");
}

static json_t *path_of(const struct extension *extension) {
    return json_sprintf(SANDBOX_EXTENSIONS "/%s", extension->installed->name);
}

void extensions_load(struct extensions *extensions) {
    struct session *session = extensions->session;
    extensions->count = settings_of(extensions)->extension_count;
    if (extensions->count)
        interceptor_prepare(extensions->interceptor);
    for (size_t i = 0; i < extensions->count; i++) {
        struct extension *extension = &extensions->items[i];
        extension->extensions = extensions;
        extension->installed = &settings_of(extensions)->extensions[i];
        session_await(session, SESSION_LAUNCHING);
        cdp_call(session->pipe, NULL, "Extensions.loadUnpacked",
                 json_pack("{so}", "path", path_of(extension)), on_loaded, extension);
    }
}

json_t *extensions_for_log(const struct extensions *extensions) {
    json_t *list = extensions->count ? json_array() : NULL;
    for (size_t i = 0; i < extensions->count; i++) {
        const struct launch_extension *installed = extensions->items[i].installed;
        json_array_append_new(list, json_pack("{ss so ss ss ss sb}", "name", installed->name,
                                              "title", json_clean(installed->title), "version",
                                              installed->version, "sha256", installed->sha256, "id",
                                              extensions->items[i].id, "drive", installed->drive));
    }
    return list;
}

bool extensions_any_driven(const struct extensions *extensions) {
    const struct launch_settings *settings = settings_of(extensions);
    for (size_t i = 0; i < settings->extension_count; i++)
        if (settings->extensions[i].drive)
            return true;
    return false;
}

const char *extensions_driven_at(const struct extensions *extensions, struct span url) {
    if (!span_starts(url, CDP_EXTENSION_SCHEME))
        return NULL;
    struct span rest = span_from(url, strlen(CDP_EXTENSION_SCHEME));
    struct span id = span_cut(&rest, '/');
    for (size_t i = 0; id.len && i < extensions->count; i++) {
        const struct extension *extension = &extensions->items[i];
        if (extension->installed->drive && span_equals(id, extension->id))
            return extension->installed->name;
    }
    return NULL;
}

static bool may_attach(void *user, struct span target_info) {
    const struct extensions *extensions = user;
    char url[64] = ""; /* only its start, which is never escaped */
    struct span written = cdp_find(target_info, "url");
    if (written.len > 2)
        snprintf(url, sizeof url, "%.*s", (int)written.len - 2, written.data + 1);
    if (extensions_driven_at(extensions, span_of(url)))
        return true;
    if (cdp_url_is_internal(url))
        return false;
    /* A hidden tab has the type "other". It is not recorded, so nobody may work in it. */
    return !extensions->count || !cdp_string_equals(cdp_find(target_info, "type"), "other");
}

/* A client that works through an extension may keep a blank, hidden tab as a sign of life. */
static bool admit(void *user, const struct cdp_command *command, struct error *err) {
    const struct extensions *extensions = user;
    if (!command_is(command, "Page.navigate") && !command_is(command, "Target.createTarget"))
        return true;
    struct span url = json_span(json_object_get(command->params, "url"));
    bool may_hide = extensions_any_driven(extensions) && span_starts(url, "about:blank");
    if (json_bool_or(command->params, "hidden", false) && !may_hide)
        return error_set(err, ERR_DENIED, "such a tab could not be recorded; leave out hidden");
    if (span_starts(url, CDP_EXTENSION_SCHEME) && !extensions_driven_at(extensions, url))
        return error_set(err, ERR_DENIED, CDP_URL_WHY);
    return true;
}

static bool answer(void *user, const struct cdp_command *command, struct cdp_ticket *ticket) {
    const struct extensions *extensions = user;
    if (!command_is(command, "Extensions.getExtensions"))
        return false;
    json_t *list = json_array();
    for (size_t i = 0; i < extensions->count; i++) {
        const struct extension *extension = &extensions->items[i];
        const struct launch_extension *installed = extension->installed;
        if (installed->drive)
            json_array_append_new(list, json_pack("{ss so ss so sb}", "id", extension->id, "name",
                                                  json_clean(installed->title), "version",
                                                  installed->version, "path", path_of(extension),
                                                  "enabled", true));
    }
    cdp_ticket_reply(ticket, json_pack("{so}", "extensions", list), NULL);
    return true;
}

/* The browser reports on workers only to a tab's session. */
static void on_target_attached(void *user, const struct target *target) {
    struct extensions *extensions = user;
    if (target->is_tab && target->tab == 1 && settings_of(extensions)->extension_count)
        cdp_call(extensions->session->pipe, target->session, "ServiceWorker.enable", NULL, NULL,
                 NULL);
}

struct extensions *extensions_new(struct session *session, struct tabs *tabs,
                                  struct interceptor *interceptor) {
    static const struct tabs_events events = {.on_attached = on_target_attached};
    struct extensions *extensions = memory_new(sizeof *extensions);
    extensions->session = session;
    extensions->interceptor = interceptor;
    extensions->worker_statuses = json_object();
    tabs_subscribe(tabs, &events, extensions);
    return extensions;
}

static void destroy(void *user) {
    struct extensions *extensions = user;
    json_decref(extensions->worker_statuses);
    free(extensions);
}

const struct part extensions_part = {.on_cdp_event = on_cdp_event, .free = destroy};
const struct command_handler extensions_commands = {
    .admit = admit, .answer = answer, .may_attach = may_attach};
