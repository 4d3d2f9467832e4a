#include "orchestrator/session/browser/tabs.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/journal.h"

/* A client tidies up in the opener right after the click that made a popup. For this long, that
 * does not take the video away from the popup. */
#define POPUP_HOLD_MS 400

struct tabs {
    struct session *session;
    struct watchdog *watchdog;
    TAILQ_HEAD(, target) targets; /* among tabs, the one that was shown last comes first */
    int opened, shown;
    int64_t hold_until_steady_ms;
    char default_context[CDP_ID_SIZE];
    struct subscribers subscribers;
};

void tabs_subscribe(struct tabs *tabs, const struct tabs_events *events, void *user) {
    subscribers_add(&tabs->subscribers, events, user);
}

const struct target *tabs_next(const struct tabs *tabs, const struct target *after) {
    return after ? TAILQ_NEXT(after, link) : TAILQ_FIRST(&tabs->targets);
}

const struct target *tabs_find(const struct tabs *tabs, const char *id) {
    struct target *target;
    TAILQ_FOREACH (target, &tabs->targets, link)
        if (text_equals(target->id, id))
            break;
    return target;
}

static struct target *find_session(const struct tabs *tabs, const char *cdp_session) {
    struct target *target;
    TAILQ_FOREACH (target, &tabs->targets, link)
        if (text_equals(target->session, cdp_session))
            break;
    return target;
}

/* For the number 0, this is the tab that was shown last. */
static struct target *find_tab(const struct tabs *tabs, int number) {
    struct target *target;
    TAILQ_FOREACH (target, &tabs->targets, link)
        if (target->is_tab && (!number || target->tab == number))
            break;
    return target;
}

const struct target *tabs_find_number(const struct tabs *tabs, int number) {
    return number ? find_tab(tabs, number) : NULL;
}

const struct target *tabs_shown(const struct tabs *tabs) {
    return find_tab(tabs, 0);
}

const struct target *tabs_find_addressed(const struct tabs *tabs,
                                         const struct cdp_command *command) {
    const struct target *target =
        tabs_find(tabs, json_text_or(command->params, "targetId", command->target));
    return target && !target->is_worker ? target : NULL;
}

int tabs_number(const struct tabs *tabs, const char *id) {
    const struct target *target = tabs_find(tabs, id);
    return target ? target->tab : 0;
}

int tabs_shown_number(const struct tabs *tabs) {
    return tabs->shown;
}

bool tabs_is_top_frame(const struct tabs *tabs, const char *frame) {
    const struct target *target = tabs_find(tabs, frame);
    return target && target->is_tab;
}

size_t tabs_count(const struct tabs *tabs) {
    size_t count = 0;
    const struct target *target;
    TAILQ_FOREACH (target, &tabs->targets, link)
        count += target->is_tab;
    return count;
}

void tabs_call_all(struct tabs *tabs, const char *method, json_t *params) {
    const struct target *target;
    TAILQ_FOREACH (target, &tabs->targets, link)
        if (!target->is_worker)
            cdp_call(tabs->session->pipe, target->session, method, json_incref(params), NULL, NULL);
}

static void log_tab(struct tabs *tabs, const char *type, int tab, int opener) {
    journal_write(
        tabs->session->journal, &(struct action){"system", NULL, "browser", type},
        json_pack("{si so*}", "tab", tab, "opener", opener ? json_integer(opener) : NULL));
}

void tabs_show(struct tabs *tabs, int number) {
    struct target *tab = find_tab(tabs, number);
    if (!tab || tab->tab == tabs->shown)
        return;
    TAILQ_REMOVE(&tabs->targets, tab, link);
    TAILQ_INSERT_HEAD(&tabs->targets, tab, link);
    tabs->shown = tab->tab;
    SUBSCRIBERS_EMIT(&tabs->subscribers, tabs_events, on_tab_shown, tab);
    log_tab(tabs, "tab.show", tab->tab, 0);
}

static bool brings_tab_on_show(const struct tabs *tabs, const char *method) {
    if (text_has_word("Page.navigate Page.reload Page.navigateToHistoryEntry Page.bringToFront "
                      "Page.captureScreenshot Page.setDocumentContent Target.activateTarget",
                      method))
        return true;
    bool may_be_tidying = text_has_word("Runtime.evaluate Runtime.callFunctionOn", method) ||
                          text_starts(method, "Input.");
    return may_be_tidying && clock_steady_ms() >= tabs->hold_until_steady_ms;
}

static bool on_command(void *user, const struct cdp_command *command, const struct error *refusal) {
    struct tabs *tabs = user;
    const struct target *target = refusal ? NULL : tabs_find_addressed(tabs, command);
    if (!target)
        return true;
    if (brings_tab_on_show(tabs, command->message->method))
        tabs_show(tabs, target->tab);
    session_note_activity(tabs->session, ACTIVITY_TAB_COMMAND);
    return true;
}

/* Takes `types`. `cdp_session` is NULL for the browser itself. */
static void attach_to_children(struct tabs *tabs, const char *cdp_session, json_t *types) {
    cdp_call(tabs->session->pipe, cdp_session, "Target.setAutoAttach",
             json_pack("{sb sb sb so}", "autoAttach", true, "waitForDebuggerOnStart", true,
                       "flatten", true, "filter", types),
             NULL, NULL);
}

struct held_target {
    struct tabs *tabs;
    char session[CDP_ID_SIZE];
};

static void on_clients_attached(void *user, const struct cdp_message *reply) {
    (void)reply;
    AUTO_FREE struct held_target *held = user;
    const struct target *target = find_session(held->tabs, held->session);
    if (target)
        cdp_relay_let_run(held->tabs->session->relay, target->id, target->session);
}

/* The browser tells the host and the clients of a new target in any order, but tells them all
 * before its next reply. So the host waits for the reply to a command that does nothing. */
static void let_run(struct tabs *tabs, const struct target *target) {
    struct session *session = tabs->session;
    struct held_target *held = memory_new(sizeof *held);
    held->tabs = tabs;
    TEXT_SET(held->session, target->session);
    if (session->state != SESSION_RUNNING ||
        !cdp_call(session->pipe, NULL, "Browser.getVersion", NULL, on_clients_attached, held))
        on_clients_attached(held, NULL);
}

static struct target *add_target(struct tabs *tabs, const struct cdp_message *event,
                                 struct span info) {
    const struct target *parent = find_session(tabs, event->session);
    struct span type = cdp_find(info, "type");
    struct target *target = memory_new(sizeof *target);
    CDP_GET(info, "targetId", target->id);
    CDP_GET(info, "browserContextId", target->context);
    CDP_GET(event->params, "sessionId", target->session);
    target->is_tab = !event->session[0] && cdp_string_equals(type, "page");
    target->is_worker = !target->is_tab && !cdp_string_equals(type, "iframe");
    if (target->is_tab)
        target->tab = ++tabs->opened;
    else if (parent)
        target->tab = parent->tab;
    if (target->is_tab && target->tab == 1)
        TEXT_SET(tabs->default_context, target->context);
    if (text_equals(target->context, tabs->default_context))
        target->context[0] = '\0';
    TAILQ_INSERT_TAIL(&tabs->targets, target, link);
    return target;
}

static void set_up(struct tabs *tabs, const struct target *target) {
    struct cdp_pipe *pipe = tabs->session->pipe;
    if (!target->is_worker)
        cdp_call(pipe, target->session, "Page.enable", NULL, NULL, NULL);
    /* Without this, a tab that is minimized, frozen or behind another draws no frames. */
    if (target->is_tab)
        cdp_call(pipe, target->session, "Emulation.setFocusEmulationEnabled",
                 json_pack("{sb}", "enabled", true), NULL, NULL);
    SUBSCRIBERS_EMIT(&tabs->subscribers, tabs_events, on_attached, target);
    attach_to_children(tabs, target->session,
                       json_pack("[{ss} {ss}]", "type", "iframe", "type", "worker"));
    let_run(tabs, target);
}

static void on_first_tab_answered(void *session, const struct cdp_message *reply) {
    if (!reply->error.data)
        session_step(session, SESSION_LAUNCHING);
}

static void open_tab(struct tabs *tabs, const struct target *tab, struct span info) {
    char opener_id[CDP_ID_SIZE];
    int opener = CDP_GET(info, "openerId", opener_id) ? tabs_number(tabs, opener_id) : 0;
    log_tab(tabs, "tab.open", tab->tab, opener);
    watchdog_allows(tabs->watchdog, LIMIT_TABS, (int64_t)tabs_count(tabs));
    tabs_show(tabs, tab->tab);
    if (opener)
        tabs->hold_until_steady_ms = clock_steady_ms() + POPUP_HOLD_MS;
    /* This also creates the script context, which the first client would have to wait for. */
    if (tab->tab == 1)
        cdp_call(tabs->session->pipe, tab->session, "Runtime.evaluate",
                 json_pack("{ss}", "expression", "0"), on_first_tab_answered, tabs->session);
}

static void on_attached(struct tabs *tabs, const struct cdp_message *event) {
    struct span info = cdp_find(event->params, "targetInfo");
    if (cdp_string_equals(cdp_find(info, "type"), "browser"))
        return; /* it is a client's root session */
    const struct target *target = add_target(tabs, event, info);
    set_up(tabs, target);
    if (target->is_tab)
        open_tab(tabs, target, info);
}

static void forget(struct tabs *tabs, struct target *target) {
    TAILQ_REMOVE(&tabs->targets, target, link);
    SUBSCRIBERS_EMIT(&tabs->subscribers, tabs_events, on_detached, target);
    cdp_pipe_abandon(tabs->session->pipe, target->session);
    free(target);
}

static void on_detached(struct tabs *tabs, const struct cdp_message *event) {
    char cdp_session[CDP_ID_SIZE];
    if (!CDP_GET(event->params, "sessionId", cdp_session))
        return;
    struct target *gone = find_session(tabs, cdp_session);
    if (!gone)
        return;
    if (!gone->is_tab) {
        forget(tabs, gone);
        return;
    }
    int closed = gone->tab;
    for (struct target *target = TAILQ_FIRST(&tabs->targets), *next; target; target = next) {
        next = TAILQ_NEXT(target, link);
        if (target->tab == closed)
            forget(tabs, target);
    }
    if (tabs->session->state > SESSION_RUNNING)
        return;
    log_tab(tabs, "tab.close", closed, 0);
    tabs_show(tabs, 0);
}

static void on_target_event(struct tabs *tabs, const struct target *target,
                            const struct cdp_message *event) {
    SUBSCRIBERS_EMIT(&tabs->subscribers, tabs_events, on_target_event, target, event);
    /* A worker that starts again keeps its session, and waits to be let run again. */
    if (text_equals(event->method, "Inspector.targetReloadedAfterCrash"))
        let_run(tabs, target);
    else if (text_equals(event->method, "Inspector.targetCrashed") && !target->is_worker)
        log_tab(tabs, "tab.crash", target->tab, 0);
}

static bool on_cdp_event(void *user, const struct cdp_message *event) {
    struct tabs *tabs = user;
    const struct target *target = find_session(tabs, event->session);
    if (text_equals(event->method, "Target.attachedToTarget"))
        on_attached(tabs, event);
    else if (text_equals(event->method, "Target.detachedFromTarget"))
        on_detached(tabs, event);
    else if (target)
        on_target_event(tabs, target, event);
    return false;
}

/* The launch waits until the first tab answers. */
static void launch(void *user) {
    struct tabs *tabs = user;
    json_t *types = json_pack("[{ss} {ss} {ss}]", "type", "page", "type", "service_worker", "type",
                              "shared_worker");
    /* An extension's offscreen page starts with the type "other". */
    if (tabs->session->plan.settings.extension_count)
        json_array_append_new(types, json_pack("{ss}", "type", "other"));
    session_await(tabs->session, SESSION_LAUNCHING);
    attach_to_children(tabs, NULL, types);
}

/* The first tab opened before there was a log. */
static void start(void *user) {
    struct tabs *tabs = user;
    log_tab(tabs, "tab.open", tabs->shown, 0);
}

struct tabs *tabs_new(struct session *session, struct watchdog *watchdog) {
    struct tabs *tabs = memory_new(sizeof *tabs);
    tabs->session = session;
    tabs->watchdog = watchdog;
    TAILQ_INIT(&tabs->targets);
    return tabs;
}

static void destroy(void *user) {
    struct tabs *tabs = user;
    for (struct target *target = TAILQ_FIRST(&tabs->targets), *next; target; target = next) {
        next = TAILQ_NEXT(target, link);
        free(target);
    }
    free(tabs);
}

const struct part tabs_part = {
    .launch = launch, .start = start, .on_cdp_event = on_cdp_event, .free = destroy};
const struct command_handler tabs_commands = {.on_command = on_command};
