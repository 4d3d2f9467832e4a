#include "orchestrator/session/storage_tab.h"

#include "base/crypto.h"
#include "base/embed.h"
#include "base/memory.h"
#include "base/text.h"

#define JOB_MS 20000
#define WRITTEN_BYTES_PER_MS 100 /* adds to that time; small records are slow to write */
#define KNOWN_TARGETS 8          /* events about a tab go on for a while after it is closed */
#define MAX_DEFERRED 10000       /* events; past it they go on at once */

EMBED_TEXT(storage_script, "orchestrator/session/storage_tab.js");

struct storage_tab {
    struct session *session;
    struct storage_job job;
    char *origin;
    char marker[33]; /* in the tab's URL */
    char target[CDP_ID_SIZE], cdp_session[CDP_ID_SIZE];
    char known[KNOWN_TARGETS][CDP_ID_SIZE];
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

static bool went_well(struct storage_tab *tab, const struct cdp_message *reply) {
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
static void call(struct storage_tab *tab, const char *method, json_t *params, cdp_reply_fn *next) {
    if (!cdp_call(tab->session->pipe, tab->cdp_session, method, params, next, tab) && next)
        timer_start(tab->unsent, 0);
}

static void fail_unsent(void *tab) {
    finish(tab, NULL,
           &(struct error){ERR_UNAVAILABLE, "the browser has closed, or the data is too large"});
}

/* Until the tab is attached, the job waits for the browser itself, which answers or goes. */
void storage_tab_abort(struct storage_tab *tab, const struct error *why) {
    tab->failure = *why;
    if (tab->cdp_session[0])
        cdp_pipe_abandon(tab->session->pipe, tab->cdp_session);
}

static void deadline_passed(void *tab) {
    storage_tab_abort(tab, &(struct error){ERR_UNAVAILABLE, "the storage did not answer in time"});
}

static void ran(void *user, const struct cdp_message *reply) {
    struct storage_tab *tab = user;
    if (!went_well(tab, reply))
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

static void page_found(void *user, const struct cdp_message *reply) {
    struct storage_tab *tab = user;
    char page[128];
    if (!went_well(tab, reply))
        return;
    CDP_GET(reply->result, "result.objectId", page);
    call(tab, "Runtime.callFunctionOn",
         json_pack("{ss ss s[{ss} {ss} {so}] sb sb}", "objectId", page, "functionDeclaration",
                   storage_script, "arguments", "value", tab->origin, "value", tab->job.operation,
                   "value", take_json(&tab->job.input), "awaitPromise", true, "returnByValue",
                   true),
         ran);
}

static void arrived(void *user, const struct cdp_message *reply) {
    struct storage_tab *tab = user;
    if (!went_well(tab, reply))
        return;
    call(tab, "Runtime.enable", NULL, NULL);
    call(tab, "Runtime.addBinding", json_pack("{ss}", "name", "dropDatabase"), NULL);
    call(tab, "Runtime.evaluate", json_pack("{ss}", "expression", "globalThis"), page_found);
}

static void intercepting(void *user, const struct cdp_message *reply) {
    struct storage_tab *tab = user;
    if (went_well(tab, reply))
        call(tab, "Page.navigate",
             json_pack("{so}", "url", json_sprintf("%s/%s", tab->origin, tab->marker)), arrived);
}

static void attached(void *user, const struct cdp_message *reply) {
    struct storage_tab *tab = user;
    if (!went_well(tab, reply))
        return;
    CDP_GET(reply->result, "sessionId", tab->cdp_session);
    /* A service worker of the site would answer with a page of its own. */
    call(tab, "Network.enable", NULL, NULL);
    call(tab, "Network.setBypassServiceWorker", json_pack("{sb}", "bypass", true), NULL);
    call(tab, "Fetch.enable", NULL, intercepting);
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

static void created(void *user, const struct cdp_message *reply) {
    struct storage_tab *tab = user;
    json_auto_t *deferred = take_json(&tab->deferred);
    if (CDP_GET(reply->result, "targetId", tab->target))
        remember(tab, cdp_find(reply->result, "targetId"));
    size_t index;
    json_t *kept;
    json_array_foreach (deferred, index, kept) {
        struct cdp_message event = {.params = json_span(json_array_get(kept, 2))};
        TEXT_SET(event.session, json_string_value(json_array_get(kept, 0)));
        TEXT_SET(event.method, json_string_value(json_array_get(kept, 1)));
        /* Above each page the browser has a target of the type "tab", which Puppeteer uses. */
        struct span info = cdp_find(event.params, "targetInfo");
        if (tab->target[0] && cdp_string_equals(cdp_find(info, "type"), "tab") &&
            cdp_string_equals(cdp_find(info, "url"), "") && !cdp_find(info, "openerId").data &&
            !text_equals(event.method, "Target.targetInfoChanged"))
            remember(tab, cdp_find(info, "targetId"));
        session_route(tab->session, &event);
    }
    if (went_well(tab, reply))
        call(tab, "Target.attachToTarget",
             json_pack("{ss sb}", "targetId", tab->target, "flatten", true), attached);
}

/* The browser announces a tab before it gives the id, and without its URL. So from the reply to
 * the command just before, events about targets wait until that id is known. */
static void creation_is_next(void *user, const struct cdp_message *reply) {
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
    cdp_call(tab->session->pipe, NULL, "Browser.getVersion", NULL, creation_is_next, tab);
    call(tab, "Target.createTarget",
         json_pack("{so sb sb ss*}", "url", json_sprintf("about:blank#%s", tab->marker), "hidden",
                   true, "background", true, "browserContextId", job.context),
         created);
}

bool storage_tab_is(const struct storage_tab *tab, struct span target_info) {
    return tab->known_count && (knows(tab, cdp_find(target_info, "targetId")) ||
                                (tab->target[0] && span_contains(target_info, tab->marker)));
}

static void serve(struct storage_tab *tab, const struct cdp_message *event) {
    struct error err;
    bool paused = text_equals(event->method, "Fetch.requestPaused");
    if (!paused && !text_equals(event->method, "Runtime.bindingCalled"))
        return;
    json_auto_t *params = cdp_parse(event->params, &err);
    if (paused)
        call(tab, "Fetch.fulfillRequest",
             json_pack("{sO si s[{ss ss} {ss ss}] ss}", "requestId", json_at(params, "requestId"),
                       "responseCode", 200, "responseHeaders", "name", "Content-Type", "value",
                       "text/html", "name", "Content-Security-Policy", "value",
                       "default-src 'none'", "body", ""),
             NULL);
    else
        call(tab, "IndexedDB.deleteDatabase",
             json_pack("{so sO}", "storageKey", json_sprintf("%s/", tab->origin), "databaseName",
                       json_at(params, "payload")),
             NULL);
}

bool storage_tab_event(struct storage_tab *tab, const struct cdp_message *event) {
    char session[CDP_ID_SIZE];
    if (event->session[0] && text_equals(event->session, tab->cdp_session)) {
        serve(tab, event);
        return true;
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

bool storage_tab_filter(const struct storage_tab *tab, const char *method,
                        struct cdp_message *message, struct bytes *scratch) {
    if (!tab->known_count || !text_starts(method, "Target."))
        return true;
    if (!message->has_id)
        return !storage_tab_is(tab, cdp_find(message->params, "targetInfo")) &&
               !knows(tab, cdp_find(message->params, "targetId"));
    struct span list = cdp_find(message->result, "targetInfos");
    if (!list.data)
        return true;
    struct error err;
    const char *comma = "";
    bytes_format(scratch, &err, "{\"targetInfos\":[");
    for (struct cdp_walk walk = cdp_walk_begin(list); cdp_walk_next(&walk);) {
        if (storage_tab_is(tab, walk.value))
            continue;
        bytes_format(scratch, &err, "%s%.*s", comma, (int)walk.value.len, walk.value.data);
        comma = ",";
    }
    bytes_format(scratch, &err, "]}");
    message->result = bytes_span(scratch);
    return true;
}

struct storage_tab *storage_tab_new(struct session *session) {
    struct storage_tab *tab = memory_new(sizeof *tab);
    tab->session = session;
    tab->deadline = timer_new(session->loop, deadline_passed, tab);
    tab->unsent = timer_new(session->loop, fail_unsent, tab);
    crypto_random_hex(tab->marker, sizeof tab->marker - 1);
    return tab;
}

void storage_tab_free(struct storage_tab *tab) {
    timer_free(tab->deadline);
    timer_free(tab->unsent);
    json_decref(tab->job.input);
    json_decref(tab->deferred);
    free(tab->origin);
    free(tab);
}
