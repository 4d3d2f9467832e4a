#include "orchestrator/session/storage/storage_tab.h"

#include "base/crypto.h"
#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"

#define JOB_MS 20000
#define WRITTEN_BYTES_PER_MS 100 /* adds to that time; small records are slow to write */
#define KNOWN_TARGETS 8          /* events about a tab go on for a while after it is closed */
#define MAX_DEFERRED 10000       /* events; past it they go on at once */

EMBED_TEXT(storage_script, "orchestrator/session/storage/storage_tab.js");

struct storage_tab {
    struct session *session;
    struct interceptor *interceptor;
    const struct parts *parts;
    struct storage_job job;
    char *origin;
    char marker[33]; /* random, and in the tab's URL */
    char target[CDP_ID_SIZE], cdp_session[CDP_ID_SIZE];
    char known[KNOWN_TARGETS][CDP_ID_SIZE]; /* a ring of the targets that were such a tab */
    size_t known_count;
    json_t *deferred; /* [session, method, params] of each event, while the tab is being made */
    struct timer *deadline, *unsent;
    struct error failure; /* once the job is aborted */
};

static void finish(struct storage_tab *tab, const json_t *result, const struct error *failure) {
    timer_stop(tab->deadline);
    if (tab->target[0])
        cdp_call(tab->session->pipe, NULL, "Target.closeTarget",
                 json_pack("{ss}", "targetId", tab->target), NULL, NULL);
    tab->target[0] = tab->cdp_session[0] = '\0';
    json_decref(take_json(&tab->job.input));
    tab->job.on_done(tab->job.user, result, failure);
}

/* Ends the job if the command has failed, or if the job was aborted meanwhile. */
static bool check_reply(struct storage_tab *tab, const struct cdp_message *reply) {
    char why[160];
    struct error err = tab->failure;
    if (!reply->error.data && !err.kind)
        return true;
    if (!err.kind)
        error_set(&err, ERR_UNAVAILABLE, "%s",
                  CDP_GET(reply->error, "message", why) ? why : "the browser refused");
    finish(tab, NULL, &err);
    return false;
}

/* Takes `params`. While a job runs, it always waits for one such command, or for `unsent`. */
static void call(struct storage_tab *tab, const char *method, json_t *params,
                 cdp_reply_fn *on_reply) {
    if (!cdp_call(tab->session->pipe, tab->cdp_session, method, params, on_reply, tab) && on_reply)
        timer_start(tab->unsent, 0);
}

static void on_unsent(void *tab) {
    finish(tab, NULL,
           &(struct error){ERR_UNAVAILABLE, "the browser has closed, or the data is too large"});
}

/* Until the tab is attached, the job waits for the browser itself, which answers or goes. */
void storage_tab_abort(struct storage_tab *tab, const struct error *why) {
    tab->failure = *why;
    if (tab->cdp_session[0])
        cdp_pipe_abandon(tab->session->pipe, tab->cdp_session);
}

static void on_deadline(void *tab) {
    storage_tab_abort(tab, &(struct error){ERR_UNAVAILABLE, "the storage did not answer in time"});
}

static void on_script_done(void *user, const struct cdp_message *reply) {
    struct storage_tab *tab = user;
    if (!check_reply(tab, reply))
        return;
    struct error err;
    json_auto_t *parsed = cdp_parse(reply->result, &err);
    const json_t *result = json_at(parsed, "result.value");
    bool ok = json_is_object(result) && !json_at(parsed, "exceptionDetails") &&
              !json_object_get(result, "error");
    if (!ok)
        error_set(&err, ERR_INVALID, "%s", json_text_or(result, "error", "the script failed"));
    finish(tab, ok ? result : NULL, ok ? NULL : &err);
}

static void on_page_found(void *user, const struct cdp_message *reply) {
    struct storage_tab *tab = user;
    char page[128];
    if (!check_reply(tab, reply))
        return;
    CDP_GET(reply->result, "result.objectId", page);
    call(tab, "Runtime.callFunctionOn",
         json_pack("{ss ss s[{ss} {ss} {so}] sb sb}", "objectId", page, "functionDeclaration",
                   storage_script, "arguments", "value", tab->origin, "value", tab->job.operation,
                   "value", take_json(&tab->job.input), "awaitPromise", true, "returnByValue",
                   true),
         on_script_done);
}

static void on_navigated(void *user, const struct cdp_message *reply) {
    struct storage_tab *tab = user;
    if (!check_reply(tab, reply))
        return;
    call(tab, "Runtime.enable", NULL, NULL);
    call(tab, "Runtime.addBinding", json_pack("{ss}", "name", "dropDatabase"), NULL);
    call(tab, "Runtime.evaluate", json_pack("{ss}", "expression", "globalThis"), on_page_found);
}

static void on_isolated(void *user, const struct cdp_message *reply) {
    struct storage_tab *tab = user;
    if (check_reply(tab, reply))
        call(tab, "Page.navigate",
             json_pack("{so}", "url", json_sprintf("%s/%s", tab->origin, tab->marker)),
             on_navigated);
}

static void on_attached(void *user, const struct cdp_message *reply) {
    struct storage_tab *tab = user;
    if (!check_reply(tab, reply))
        return;
    CDP_GET(reply->result, "sessionId", tab->cdp_session);
    /* A service worker of the site would answer with a page of its own. */
    call(tab, "Network.enable", NULL, NULL);
    call(tab, "Network.setBypassServiceWorker", json_pack("{sb}", "bypass", true), NULL);
    if (!interceptor_isolate_tab(tab->interceptor, tab->cdp_session, on_isolated, tab))
        timer_start(tab->unsent, 0);
}

static bool knows(const struct storage_tab *tab, struct span id) {
    for (size_t i = 0; i < KNOWN_TARGETS; i++)
        if (tab->known[i][0] && cdp_string_equals(id, tab->known[i]))
            return true;
    return false;
}

static void remember(struct storage_tab *tab, struct span id) {
    if (!knows(tab, id))
        cdp_string(id, tab->known[tab->known_count++ % KNOWN_TARGETS], CDP_ID_SIZE);
}

/* Above each page the browser has a target of the type "tab", which Puppeteer uses. */
static bool announces_new_wrapper(const struct cdp_message *event) {
    struct span info = cdp_find(event->params, "targetInfo");
    if (text_equals(event->method, "Target.targetInfoChanged") || cdp_find(info, "openerId").data)
        return false;
    return cdp_string_equals(cdp_find(info, "type"), "tab") &&
           cdp_string_equals(cdp_find(info, "url"), "");
}

static void dispatch_deferred(struct storage_tab *tab) {
    json_auto_t *deferred = take_json(&tab->deferred);
    size_t index;
    json_t *kept;
    json_array_foreach (deferred, index, kept) {
        struct cdp_message event = {.params = json_span(json_array_get(kept, 2))};
        TEXT_SET(event.session, json_string_value(json_array_get(kept, 0)));
        TEXT_SET(event.method, json_string_value(json_array_get(kept, 1)));
        if (tab->target[0] && announces_new_wrapper(&event))
            remember(tab, cdp_find(event.params, "targetInfo.targetId"));
        parts_dispatch(tab->parts, &event);
    }
}

static void on_created(void *user, const struct cdp_message *reply) {
    struct storage_tab *tab = user;
    if (CDP_GET(reply->result, "targetId", tab->target))
        remember(tab, cdp_find(reply->result, "targetId"));
    dispatch_deferred(tab);
    if (check_reply(tab, reply))
        call(tab, "Target.attachToTarget",
             json_pack("{ss sb}", "targetId", tab->target, "flatten", true), on_attached);
}

/* The browser announces a tab before it gives the tab's id, and without its URL. So events about
 * targets are held back from the reply to the command just before the creation, until the id is
 * known. */
static void on_creation_next(void *user, const struct cdp_message *reply) {
    struct storage_tab *tab = user;
    if (!reply->error.data)
        tab->deferred = json_array();
}

void storage_tab_run(struct storage_tab *tab, struct storage_job job) {
    free(tab->origin);
    tab->origin = memory_text(job.origin);
    tab->job = job;
    tab->failure.kind = 0;
    size_t written = json_string_length(json_at(job.input, "entries"));
    timer_start(tab->deadline, JOB_MS + (int64_t)(written / WRITTEN_BYTES_PER_MS));
    cdp_call(tab->session->pipe, NULL, "Browser.getVersion", NULL, on_creation_next, tab);
    call(tab, "Target.createTarget",
         json_pack("{so sb sb ss*}", "url", json_sprintf("about:blank#%s", tab->marker), "hidden",
                   true, "background", true, "browserContextId", job.context),
         on_created);
}

static bool is_storage_tab(const struct storage_tab *tab, struct span target_info) {
    if (!tab->known_count)
        return false;
    return knows(tab, cdp_find(target_info, "targetId")) ||
           (tab->target[0] && span_contains(target_info, tab->marker));
}

/* The script's deletion of a database would wait for the site's own connections to it. */
static void drop_database(struct storage_tab *tab, const struct cdp_message *event) {
    struct error err;
    json_auto_t *params = cdp_parse(event->params, &err);
    call(tab, "IndexedDB.deleteDatabase",
         json_pack("{so sO}", "storageKey", json_sprintf("%s/", tab->origin), "databaseName",
                   json_at(params, "payload")),
         NULL);
}

static bool on_cdp_event(void *user, const struct cdp_message *event) {
    struct storage_tab *tab = user;
    char session[CDP_ID_SIZE];
    if (event->session[0] && text_equals(event->session, tab->cdp_session)) {
        if (text_equals(event->method, "Runtime.bindingCalled"))
            drop_database(tab, event);
        return !text_starts(event->method, "Fetch."); /* those are the interceptor's */
    }
    if (!text_starts(event->method, "Target."))
        return false;
    if (tab->deferred && json_array_size(tab->deferred) < MAX_DEFERRED) {
        json_array_append_new(
            tab->deferred, json_pack("[ss o]", event->session, event->method,
                                     json_stringn_nocheck(event->params.data, event->params.len)));
        return true;
    }
    if (event->session[0] || !CDP_GET(event->params, "sessionId", session))
        return false;
    if (text_equals(event->method, "Target.detachedFromTarget") &&
        text_equals(session, tab->cdp_session))
        cdp_pipe_abandon(tab->session->pipe, session);
    if (!knows(tab, cdp_find(event->params, "targetInfo.targetId")))
        return false;
    cdp_call(tab->session->pipe, session, "Runtime.runIfWaitingForDebugger", NULL, NULL, NULL);
    return true;
}

static bool may_attach(void *user, struct span target_info) {
    return !is_storage_tab(user, target_info);
}

static bool filter(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch) {
    const struct storage_tab *tab = user;
    if (!tab->known_count || !text_starts(method, "Target."))
        return true;
    if (!message->has_id)
        return !is_storage_tab(tab, cdp_find(message->params, "targetInfo")) &&
               !knows(tab, cdp_find(message->params, "targetId"));
    struct span list = cdp_find(message->result, "targetInfos");
    if (!list.data)
        return true;
    struct error err;
    const char *comma = "";
    bytes_format(scratch, &err, "{\"targetInfos\":[");
    for (struct cdp_walk walk = cdp_walk_begin(list); cdp_walk_next(&walk);) {
        if (is_storage_tab(tab, walk.value))
            continue;
        bytes_format(scratch, &err, "%s%.*s", comma, (int)walk.value.len, walk.value.data);
        comma = ",";
    }
    bytes_format(scratch, &err, "]}");
    message->result = bytes_span(scratch);
    return true;
}

struct storage_tab *storage_tab_new(struct session *session, struct interceptor *interceptor,
                                    const struct parts *parts) {
    struct storage_tab *tab = memory_new(sizeof *tab);
    *tab = (struct storage_tab){.session = session, .interceptor = interceptor, .parts = parts};
    tab->deadline = timer_new(session->loop, on_deadline, tab);
    tab->unsent = timer_new(session->loop, on_unsent, tab);
    crypto_random_hex(tab->marker, sizeof tab->marker - 1);
    return tab;
}

static void destroy(void *user) {
    struct storage_tab *tab = user;
    timer_free(tab->deadline);
    timer_free(tab->unsent);
    json_decref(tab->job.input);
    json_decref(tab->deferred);
    free(tab->origin);
    free(tab);
}

const struct part storage_tab_part = {.on_cdp_event = on_cdp_event, .free = destroy};
const struct command_handler storage_tab_commands = {.filter = filter, .may_attach = may_attach};
