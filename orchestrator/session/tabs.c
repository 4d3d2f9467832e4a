#include "orchestrator/session/tabs.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/capture.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/contexts.h"
#include "orchestrator/session/extensions.h"
#include "orchestrator/session/jar.h"
#include "orchestrator/session/observer.h"
#include "orchestrator/session/traffic.h"

#include "base/url.h"
#include "orchestrator/session/approvals.h"
#include "orchestrator/session/takeover.h"
#include "orchestrator/session/watchdog.h"
#include <sys/queue.h>

/* A client tidies up in the opener right after the click that made a popup. */
#define NEW_TAB_HOLD_MS 400
#define TEXT_LIMIT 2000

struct target {
    TAILQ_ENTRY(target) link; /* tabs in the order of last use */
    char id[CDP_ID_SIZE], session[CDP_ID_SIZE], context[CDP_ID_SIZE];
    int tab;
    bool is_tab, is_worker;
    /* A client's or a person's navigation: before it starts, and then by its loader. The one before
     * it is kept too, as the client may hear that it has committed sooner than the host does. */
    bool was_sent, was_sent_within_document;
    char sent_loaders[2][CDP_ID_SIZE];
    json_t *dialog; /* while one is open */
};

struct tabs {
    struct session *session;
    TAILQ_HEAD(, target) targets;
    int opened, shown;
    int64_t hold_until_ms;
    char default_context[CDP_ID_SIZE];
};

static struct target *find(const struct tabs *tabs, const char *id, const char *session) {
    struct target *target;
    TAILQ_FOREACH (target, &tabs->targets, link)
        if (text_equals(target->id, id) || text_equals(target->session, session))
            break;
    return target;
}

/* The tab with this number; for 0, the one that was used last. */
static struct target *find_tab(const struct tabs *tabs, int number) {
    struct target *target;
    TAILQ_FOREACH (target, &tabs->targets, link)
        if (target->is_tab && (!number || target->tab == number))
            break;
    return target;
}

int tabs_number(const struct tabs *tabs, const char *target) {
    const struct target *found = find(tabs, target, NULL);
    return found ? found->tab : 0;
}

bool tabs_is_top_frame(const struct tabs *tabs, const char *frame) {
    const struct target *found = find(tabs, frame, NULL);
    return found && found->is_tab;
}

const char *tabs_context(const struct tabs *tabs, const char *target, const char *cdp_session) {
    const struct target *found = find(tabs, target, cdp_session);
    if (!found)
        return NULL;
    return text_equals(found->context, tabs->default_context) ? "" : found->context;
}

void tabs_call_all(struct tabs *tabs, const char *method, json_t *params) {
    const struct target *target;
    TAILQ_FOREACH (target, &tabs->targets, link)
        if (!target->is_worker)
            cdp_call(tabs->session->pipe, target->session, method, json_incref(params), NULL, NULL);
}

const char *tabs_session(const struct tabs *tabs, const char *target, size_t index) {
    int tab = tabs_number(tabs, target);
    const struct target *each;
    TAILQ_FOREACH (each, &tabs->targets, link)
        if (!each->is_worker && each->tab == (tab ? tab : tabs->shown) && !index--)
            return each->session;
    return NULL;
}

const char *tabs_each_session(const struct tabs *tabs, size_t index) {
    const struct target *each;
    TAILQ_FOREACH (each, &tabs->targets, link)
        if (!index--)
            return each->session;
    return NULL;
}

const char *tabs_session_on(const struct tabs *tabs, const char *target) {
    const struct target *found = find(tabs, target, NULL);
    return found ? found->session : NULL;
}

static void log_tab(struct tabs *tabs, const char *type, int tab, json_t *more) {
    json_t *fields = json_pack("{si}", "tab", tab);
    json_object_update_new(fields, more);
    session_log(tabs->session, &(struct action){"system", NULL, "browser", type}, fields);
}

static void show(struct tabs *tabs, struct target *tab) {
    if (!tab || tab->tab == tabs->shown)
        return;
    TAILQ_REMOVE(&tabs->targets, tab, link);
    TAILQ_INSERT_HEAD(&tabs->targets, tab, link);
    tabs->shown = tab->tab;
    capture_follow(tabs->session->capture, tab->session);
    log_tab(tabs, "tab.show", tab->tab, NULL);
}

void tabs_note_command(struct tabs *tabs, const struct cdp_command *command) {
    static const char *const navigations[] = {"Page.navigate", "Page.reload",
                                              "Page.navigateToHistoryEntry", NULL};
    static const char *const visible[] = {"Page.bringToFront", "Page.captureScreenshot",
                                          "Page.setDocumentContent", "Target.activateTarget", NULL};
    static const char *const scripts[] = {"Runtime.evaluate", "Runtime.callFunctionOn", NULL};
    const char *method = command->message->method;
    struct target *target =
        find(tabs, json_text_or(command->params, "targetId", command->target), NULL);
    if (!target || target->is_worker)
        return;
    bool navigates = text_listed(method, navigations);
    target->was_sent |= navigates;
    bool may_be_tidying = text_listed(method, scripts) || text_starts(method, "Input.");
    if (navigates || text_listed(method, visible) ||
        (may_be_tidying && clock_steady_ms() >= tabs->hold_until_ms))
        show(tabs, find_tab(tabs, target->tab));
    capture_note_activity(tabs->session->capture);
}

/* Below a tab or frame, or at the top if `session` is NULL. */
static void watch(struct tabs *tabs, const char *session) {
    json_t *filter = session ? json_pack("[{ss} {ss}]", "type", "iframe", "type", "worker")
                             : json_pack("[{ss} {ss} {ss}]", "type", "page", "type",
                                         "service_worker", "type", "shared_worker");
    if (!session && json_at(tabs->session->plan, "extensions")) /* offscreen pages start as this */
        json_array_append_new(filter, json_pack("{ss}", "type", "other"));
    cdp_call(tabs->session->pipe, session, "Target.setAutoAttach",
             json_pack("{sb sb sb so}", "autoAttach", true, "waitForDebuggerOnStart", true,
                       "flatten", true, "filter", filter),
             NULL, NULL);
}

static void first_tab_answered(void *user, const struct cdp_message *reply) {
    if (!reply->error.data)
        session_step(user, SESSION_LAUNCHING);
}

struct held {
    struct tabs *tabs;
    char session[CDP_ID_SIZE];
};

static void clients_attached(void *user, const struct cdp_message *reply) {
    (void)reply;
    AUTO_FREE struct held *held = user;
    const struct target *target = find(held->tabs, NULL, held->session);
    if (target)
        cdp_relay_let_run(held->tabs->session->relay, target->id, target->session);
}

/* The browser tells the host and the clients of a new target in any order, but all before its next
 * reply. */
static void let_run(struct tabs *tabs, const struct target *target) {
    struct held *held = memory_new(sizeof *held);
    held->tabs = tabs;
    TEXT_SET(held->session, target->session);
    if (tabs->session->state != SESSION_RUNNING ||
        !cdp_call(tabs->session->pipe, NULL, "Browser.getVersion", NULL, clients_attached, held))
        clients_attached(held, NULL);
}

static void attached(struct tabs *tabs, const struct cdp_message *event) {
    struct cdp_pipe *pipe = tabs->session->pipe;
    struct span info = cdp_find(event->params, "targetInfo"), type = cdp_find(info, "type");
    const struct target *parent = find(tabs, NULL, event->session);
    bool is_tab = !event->session[0] && cdp_string_equals(type, "page");
    if (cdp_string_equals(type, "browser"))
        return; /* a client's root */
    struct target *target = memory_new(sizeof *target);
    CDP_GET(info, "targetId", target->id);
    CDP_GET(info, "browserContextId", target->context);
    CDP_GET(event->params, "sessionId", target->session);
    target->is_tab = is_tab;
    target->is_worker = !is_tab && !cdp_string_equals(type, "iframe");
    target->tab = is_tab ? ++tabs->opened : parent ? parent->tab : 0;
    TAILQ_INSERT_TAIL(&tabs->targets, target, link);
    if (!target->is_worker) {
        cdp_call(pipe, target->session, "Page.enable", NULL, NULL, NULL);
        observer_attach(tabs->session->observer, target->session);
        contexts_attach(tabs->session->contexts, target->session);
    }
    if (is_tab) /* else one that is minimized, frozen or behind another draws no frames */
        cdp_call(pipe, target->session, "Emulation.setFocusEmulationEnabled",
                 json_pack("{sb}", "enabled", true), NULL, NULL);
    traffic_attach(tabs->session->traffic, target->session);
    watch(tabs, target->session);
    let_run(tabs, target);
    if (!is_tab)
        return;
    char opener[CDP_ID_SIZE];
    int opened_by = CDP_GET(info, "openerId", opener) ? tabs_number(tabs, opener) : 0;
    log_tab(tabs, "tab.open", target->tab,
            opened_by ? json_pack("{si}", "opener", opened_by) : NULL);
    watchdog_allows(tabs->session->watchdog, LIMIT_TABS, (int64_t)tabs_count(tabs));
    show(tabs, target);
    if (opened_by)
        tabs->hold_until_ms = clock_steady_ms() + NEW_TAB_HOLD_MS;
    if (target->tab != 1)
        return;
    TEXT_SET(tabs->default_context, target->context);
    extensions_watch(tabs->session, target->session);
    /* This also makes the script context, which the first client would wait for. */
    cdp_call(pipe, target->session, "Runtime.evaluate", json_pack("{ss}", "expression", "0"),
             first_tab_answered, tabs->session);
}

static void forget(struct tabs *tabs, struct target *target) {
    TAILQ_REMOVE(&tabs->targets, target, link);
    observer_detach(tabs->session->observer, target->id);
    cdp_pipe_abandon(tabs->session->pipe, target->session);
    json_decref(target->dialog);
    free(target);
}

static void detached(struct tabs *tabs, const struct cdp_message *event) {
    char session[CDP_ID_SIZE];
    struct target *gone =
        CDP_GET(event->params, "sessionId", session) ? find(tabs, NULL, session) : NULL;
    if (!gone)
        return;
    int closed = gone->is_tab ? gone->tab : 0;
    for (struct target *target = TAILQ_FIRST(&tabs->targets), *next; target; target = next) {
        next = TAILQ_NEXT(target, link);
        if (target == gone || (closed && target->tab == closed))
            forget(tabs, target);
    }
    if (!closed || tabs->session->state > SESSION_RUNNING)
        return;
    log_tab(tabs, "tab.close", closed, NULL);
    show(tabs, find_tab(tabs, 0));
}

static void navigation_started(struct target *target, struct span params) {
    if (!target->was_sent || !cdp_string_equals(cdp_find(params, "frameId"), target->id))
        return;
    target->was_sent = false;
    target->was_sent_within_document =
        span_contains(cdp_find(params, "navigationType"), "ameDocument");
    memcpy(target->sent_loaders[1], target->sent_loaders[0], CDP_ID_SIZE);
    CDP_GET(params, "loaderId", target->sent_loaders[0]);
}

static bool take_sent(struct target *target, const char *loader) {
    if (loader)
        return text_equals(loader, target->sent_loaders[0]) ||
               text_equals(loader, target->sent_loaders[1]);
    bool was_sent = target->was_sent_within_document;
    target->was_sent_within_document = false;
    return was_sent;
}

/* `frame` holds the URL and, as `id_key`, the frame's id. */
static void navigated(struct tabs *tabs, struct target *target, struct span frame,
                      const char *id_key) {
    struct error err;
    json_auto_t *parsed = cdp_parse(frame, &err);
    const char *failed = json_text_at(parsed, "unreachableUrl");
    const char *url = failed ? failed : json_text_or(parsed, "url", "");
    bool own = text_equals(json_text_at(parsed, id_key), target->id), top = own && target->is_tab;
    if (!top && text_starts(url, "about:"))
        return;
    AUTO_FREE char *whole = memory_format("%s%s", url, json_text_or(parsed, "urlFragment", ""));
    json_t *fields = json_pack("{si so ss sO*}", "tab", target->tab, "url",
                               session_url(tabs->session, span_of(whole)), "frame",
                               top ? "top" : "child", "failed", failed ? json_true() : NULL);
    bool was_sent = own && take_sent(target, json_text_at(parsed, "loaderId"));
    bool barred =
        !failed && cdp_url_is_internal(url) && !extensions_driven_at(tabs->session, span_of(url));
    /* The PDF viewer is such a page, in a frame that had no URL when clients attached to it. */
    if (own && barred)
        cdp_relay_evict(tabs->session->relay, target->id);
    /* The rules stop every way to such a page that is known. This stops the others. */
    if (top && barred) {
        json_put(fields, "refused", json_string("the browser's own pages are closed at once"));
        cdp_call(tabs->session->pipe, NULL, "Target.closeTarget",
                 json_pack("{ss}", "targetId", target->id), NULL, NULL);
    }
    struct action action = was_sent ? session_act(tabs->session, "browser", "navigate")
                                    : (struct action){"page", NULL, "browser", "navigate"};
    session_log(tabs->session, &action, fields);
    jar_note_activity(tabs->session->jar);
}

static void forget_dialog(struct target *target) {
    json_decref(target->dialog);
    target->dialog = NULL;
}

void tabs_dismiss_dialogs(struct tabs *tabs) {
    struct target *target;
    TAILQ_FOREACH (target, &tabs->targets, link) {
        if (!target->dialog)
            continue;
        forget_dialog(target);
        log_tab(tabs, "dialog.dismiss", target->tab, NULL);
        cdp_call(tabs->session->pipe, target->session, "Page.handleJavaScriptDialog",
                 json_pack("{sb}", "accept", false), NULL, NULL);
    }
}

static void dialog_opened(struct tabs *tabs, struct target *target, struct span params) {
    const struct session *session = tabs->session;
    struct error err;
    json_auto_t *opened = cdp_parse(params, &err);
    forget_dialog(target);
    target->dialog = json_pack(
        "{si so so so}", "tab", target->tab, "kind",
        json_clean_span(json_span(json_at(opened, "type")), 20), "message",
        session_text(session, json_span(json_at(opened, "message")), TEXT_LIMIT), "defaultText",
        session_text(session, json_span(json_at(opened, "defaultPrompt")), TEXT_LIMIT));
    if (!clients_count(session->clients) && !takeover_holder(session->takeover))
        tabs_dismiss_dialogs(tabs);
}

void tabs_event(struct tabs *tabs, const struct cdp_message *event) {
    struct target *target = find(tabs, NULL, event->session);
    if (target) {
        observer_event(tabs->session->observer, target->id, target->tab, event);
        approvals_event(tabs->session->approvals, event);
        traffic_event(tabs->session->traffic, target->tab, event);
    }
    if (text_equals(event->method, "Target.attachedToTarget")) {
        attached(tabs, event);
    } else if (text_equals(event->method, "Target.detachedFromTarget")) {
        detached(tabs, event);
    } else if (!target) {
        return;
    } else if (text_equals(event->method, "Page.frameStartedNavigating")) {
        navigation_started(target, event->params);
    } else if (text_equals(event->method, "Page.frameNavigated")) {
        navigated(tabs, target, cdp_find(event->params, "frame"), "id");
    } else if (text_equals(event->method, "Page.navigatedWithinDocument")) {
        navigated(tabs, target, event->params, "frameId");
    } else if (text_equals(event->method, "Page.javascriptDialogOpening")) {
        dialog_opened(tabs, target, event->params);
    } else if (text_equals(event->method, "Page.javascriptDialogClosed")) {
        forget_dialog(target);
    } else if (text_equals(event->method, "Inspector.targetReloadedAfterCrash")) {
        let_run(tabs, target); /* a worker that starts again keeps its session, and waits again */
    } else if (text_equals(event->method, "Inspector.targetCrashed") && !target->is_worker) {
        log_tab(tabs, "tab.crash", target->tab, NULL);
    }
}

int tabs_shown(const struct tabs *tabs) {
    return tabs->shown;
}

size_t tabs_count(const struct tabs *tabs) {
    size_t count = 0;
    const struct target *target;
    TAILQ_FOREACH (target, &tabs->targets, link)
        count += target->is_tab;
    return count;
}

const char *tabs_cdp_session(const struct tabs *tabs, int number) {
    const struct target *tab = find_tab(tabs, number);
    return tab ? tab->session : NULL;
}

const char *tabs_target(const struct tabs *tabs, int number) {
    const struct target *tab = find_tab(tabs, number);
    return tab ? tab->id : NULL;
}

int tabs_with_dialog(const struct tabs *tabs) {
    const struct target *target;
    TAILQ_FOREACH (target, &tabs->targets, link)
        if (target->is_tab && target->dialog)
            return target->tab;
    return 0;
}

json_t *tabs_describe(const struct tabs *tabs, const json_t *target_infos) {
    json_t *list = json_array(), *info;
    size_t index;
    json_array_foreach (target_infos, index, info) {
        const struct target *tab = find(tabs, json_text_at(info, "targetId"), NULL);
        if (!tab || !tab->is_tab)
            continue;
        size_t place = 0;
        while (json_int_or(json_array_get(list, place), "tab", INT64_MAX) < tab->tab)
            place++;
        /* A page without a title is given its URL as one, unmasked. */
        struct span title = json_span(json_at(info, "title")),
                    url = json_span(json_at(info, "url"));
        if (span_contains(title, "=") && span_contains(title, url_split(url).query.len ? "?" : "#"))
            title = url_split(url).host;
        json_array_insert_new(list, place,
                              json_pack("{si ss so so sb}", "tab", tab->tab, "targetId", tab->id,
                                        "title", session_text(tabs->session, title, TEXT_LIMIT),
                                        "url", session_url(tabs->session, url), "shown",
                                        tab->tab == tabs->shown));
    }
    int asking = tabs_with_dialog(tabs);
    return json_pack("{so sO?}", "tabs", list, "dialog",
                     asking ? find_tab(tabs, asking)->dialog : NULL);
}

void tabs_show(struct tabs *tabs, int number) {
    show(tabs, find_tab(tabs, number));
}

void tabs_open_beside(struct tabs *tabs, int number) {
    const struct target *tab = find_tab(tabs, number);
    bool own_context = tab && !text_equals(tab->context, tabs->default_context);
    cdp_call(tabs->session->pipe, NULL, "Target.createTarget",
             json_pack("{ss ss*}", "url", "about:blank", "browserContextId",
                       own_context ? tab->context : NULL),
             NULL, NULL);
}

void tabs_expect_navigation(struct tabs *tabs, int number) {
    struct target *tab = find_tab(tabs, number);
    if (tab)
        tab->was_sent = true;
}

void tabs_launch(struct tabs *tabs) {
    session_await(tabs->session, SESSION_LAUNCHING);
    watch(tabs, NULL);
}

void tabs_start(struct tabs *tabs) {
    log_tab(tabs, "tab.open", tabs->shown, NULL);
}

struct tabs *tabs_new(struct session *session) {
    struct tabs *tabs = memory_new(sizeof *tabs);
    tabs->session = session;
    TAILQ_INIT(&tabs->targets);
    return tabs;
}

void tabs_free(struct tabs *tabs) {
    for (struct target *target = TAILQ_FIRST(&tabs->targets), *next; target; target = next) {
        next = TAILQ_NEXT(target, link);
        json_decref(target->dialog);
        free(target);
    }
    free(tabs);
}
