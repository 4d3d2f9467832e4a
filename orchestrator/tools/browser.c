#include "orchestrator/tools/browser.h"

#include "base/memory.h"
#include "base/text.h"
#include "cdp/scan.h"
#include "orchestrator/wire/messages.h"

#define MAX_NOTICES 10
#define MESSAGE_LIMIT (64 * MIB)

static void send_command(struct browser *browser, const char *session, const char *method,
                         json_t *params) {
    json_auto_t *command = json_pack("{sI ss* ss so*}", "id", (json_int_t)++browser->last_id,
                                     "sessionId", session, "method", method, "params", params);
    AUTO_FREE char *text = json_compact(command);
    if (!browser->is_closed)
        channel_send_data(browser->host, &(struct span){text, strlen(text)}, 1, true);
}

void browser_add_notice(struct browser *browser, const char *sentence) {
    bool is_full = json_object_size(browser->notices) >= MAX_NOTICES;
    json_object_set_new(browser->notices, is_full ? "The log has more." : sentence, json_true());
}

static struct tab *find_tab(const struct browser *browser, const char *id_or_session) {
    for (size_t i = 0; id_or_session && *id_or_session && i < browser->tab_count; i++)
        if (text_equals(browser->tabs[i]->id, id_or_session) ||
            text_equals(browser->tabs[i]->session, id_or_session))
            return browser->tabs[i];
    return NULL;
}

static void replace(json_t **place, json_t *value) {
    json_decref(*place);
    *place = json_incref(value);
}

static void add_tab(struct browser *browser, json_t *info) {
    if (!text_equals(json_text_at(info, "type"), "page") || browser->tab_count == BROWSER_MAX_TABS)
        return;
    struct tab *tab = browser->tabs[browser->tab_count++] = memory_new(sizeof *tab);
    TEXT_SET(tab->id, json_text_at(info, "targetId"));
    tab->info = json_incref(info);
    tab->requests = json_object();
    tab->document = ++browser->last_document;
    browser->current = browser->current ?: tab;
    send_command(browser, NULL, "Target.attachToTarget",
                 json_pack("{ss sb}", "targetId", tab->id, "flatten", true));
    AUTO_FREE char *notice =
        memory_format("The page opened a new tab. Select it with browser_tabs, index %zu.",
                      browser->tab_count - 1);
    if (json_text_at(info, "openerId"))
        browser_add_notice(browser, notice);
}

static void remove_tab(struct browser *browser, struct tab *tab) {
    size_t kept = 0;
    for (size_t i = 0; i < browser->tab_count; i++)
        if (browser->tabs[i] != tab)
            browser->tabs[kept++] = browser->tabs[i];
    browser->tab_count = kept;
    if (browser->current == tab) {
        browser->current = kept ? browser->tabs[kept - 1] : NULL;
        browser->has_lost_tab = true;
        browser_add_notice(browser, "The current tab has closed.");
    }
    json_decref(tab->info);
    json_decref(tab->dialog);
    json_decref(tab->chooser);
    json_decref(tab->requests);
    free(tab);
}

static void watch_tab(struct browser *browser, struct tab *tab, const char *session) {
    TEXT_SET(tab->session, session);
    send_command(browser, session, "Page.enable", NULL);
    send_command(browser, session, "Page.setInterceptFileChooserDialog",
                 json_pack("{sb}", "enabled", true));
    send_command(browser, session, "Network.enable",
                 json_pack("{si si si}", "maxTotalBufferSize", 1, "maxResourceBufferSize", 1,
                           "maxPostDataSize", 1));
}

static void on_target_event(struct browser *browser, const char *name, json_t *params) {
    json_t *info = json_at(params, "targetInfo");
    struct tab *tab = find_tab(browser, json_text_at(info ?: params, "targetId"));
    if (text_equals(name, "targetCreated") && !tab)
        add_tab(browser, info);
    else if (text_equals(name, "targetInfoChanged") && tab)
        replace(&tab->info, info);
    else if (text_equals(name, "attachedToTarget") && tab)
        watch_tab(browser, tab, json_text_at(params, "sessionId"));
    else if (text_equals(name, "targetDestroyed") && tab)
        remove_tab(browser, tab);
    else if (text_equals(name, "targetCrashed") && tab)
        browser_add_notice(browser, "A tab has crashed. Navigate again, or close it.");
}

static void on_page_event(struct browser *browser, struct tab *tab, const char *name,
                          json_t *params) {
    bool is_main =
        text_equals(json_text_or(params, "frameId", json_text_at(params, "frame.id")), tab->id);
    if (text_equals(name, "javascriptDialogOpening")) {
        replace(&tab->dialog, params);
    } else if (text_equals(name, "javascriptDialogClosed")) {
        replace(&tab->dialog, NULL);
    } else if (text_equals(name, "fileChooserOpened")) {
        replace(&tab->chooser, params);
        browser_add_notice(browser, "The page asks for a file. Use browser_file_upload.");
    } else if (is_main && text_has_word("frameStartedLoading frameStoppedLoading", name)) {
        tab->is_loading = text_equals(name, "frameStartedLoading");
    } else if (is_main && text_equals(name, "frameNavigated")) {
        tab->document = ++browser->last_document;
        replace(&tab->chooser, NULL);
        json_object_clear(tab->requests);
    }
}

static void on_network_event(struct tab *tab, const char *name, struct span params) {
    char id[CDP_ID_SIZE], type[16];
    cdp_string(cdp_find(params, "requestId"), id, sizeof id);
    cdp_string(cdp_find(params, "type"), type, sizeof type);
    /* The end of a worker's script is reported only to that worker. */
    bool is_workers = cdp_string_equals(cdp_find(params, "loaderId"), "");
    if (text_equals(name, "requestWillBeSent") && !is_workers &&
        text_has_word("XHR Fetch Script", type) && json_object_size(tab->requests) < KIB)
        json_object_set_new(tab->requests, id, json_true());
    else if (text_has_word("loadingFinished loadingFailed", name))
        json_object_del(tab->requests, id);
}

static void on_notice(struct browser *browser, const json_t *notice) {
    const char *sentence = json_text_or(notice, "text", "");
    int64_t change = json_int_or(notice, "approvals", 0);
    browser_add_notice(browser, sentence);
    browser->approvals = MAX(0, browser->approvals + change);
    browser->has_new_approval = browser->approvals && (browser->has_new_approval || change > 0);
    if (json_bool_or(notice, "isDownload", false))
        json_array_append_new(browser->downloads, json_string(sentence));
}

static void on_message(struct browser *browser, struct span text) {
    struct cdp_message message;
    struct error err;
    if (!cdp_message_read(text, &message, &err))
        return;
    if (message.has_id) {
        if (message.id == browser->awaited_id)
            browser->reply =
                cdp_parse(text, &err) ?: json_pack("{s{ss}}", "error", "message", err.message);
        return;
    }
    struct tab *tab = find_tab(browser, message.session);
    if (tab && text_starts(message.method, "Network.")) {
        on_network_event(tab, message.method + strlen("Network."), message.params);
        return;
    }
    json_auto_t *params = cdp_parse(message.params, &err);
    if (text_starts(message.method, "Target."))
        on_target_event(browser, message.method + strlen("Target."), params);
    else if (tab && text_starts(message.method, "Page."))
        on_page_event(browser, tab, message.method + strlen("Page."), params);
    else if (text_equals(message.method, "Vitrine.notice"))
        on_notice(browser, params);
}

/* A message past the limit is cut, so it does not parse, and its command times out. */
static void on_data(void *user, struct span piece, bool last) {
    struct browser *browser = user;
    struct error err;
    bytes_add(&browser->message, piece, &err);
    if (last) {
        on_message(browser, bytes_span(&browser->message));
        bytes_clear(&browser->message);
    }
}

static void on_note(void *user, const char *type, json_t *message) {
    (void)message;
    ((struct browser *)user)->is_accepted |= text_equals(type, MESSAGE_ACCEPTED);
}

static void on_end(void *user) {
    ((struct browser *)user)->is_closed = true;
}

static void on_deadline(void *user) {
    ((struct browser *)user)->is_late = true;
    uv_stop(uv_default_loop());
}

bool browser_wait(struct browser *browser, bool (*is_done)(const struct browser *browser),
                  int64_t limit_ms) {
    browser->is_late = false;
    uv_update_time(uv_default_loop());
    timer_start(browser->deadline, MAX(limit_ms, 0));
    while (!is_done(browser) && !browser->is_late && !browser->is_closed)
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    timer_stop(browser->deadline);
    return is_done(browser);
}

bool browser_is_held_up(const struct browser *browser) {
    const struct tab *tab = browser->current;
    return tab && (tab->dialog || (tab->is_loading && browser->approvals));
}

static bool never(const struct browser *browser) {
    (void)browser;
    return false;
}

void browser_sleep(struct browser *browser, int64_t ms) {
    browser_wait(browser, never, ms);
}

static bool has_reply(const struct browser *browser) {
    return browser->reply;
}

static bool has_reply_or_is_held_up(const struct browser *browser) {
    return browser->reply || browser_is_held_up(browser);
}

json_t *browser_call_within(struct browser *browser, int64_t limit_ms, const char *session,
                            const char *method, json_t *params, struct error *err) {
    bool needs_page = session && !text_equals(method, "Page.handleJavaScriptDialog");
    if (needs_page && browser_is_held_up(browser)) {
        json_decref(params); /* or it would run later, when nobody expects it */
    } else {
        send_command(browser, session, method, params);
        browser->awaited_id = browser->last_id;
        browser_wait(browser, needs_page ? has_reply_or_is_held_up : has_reply, limit_ms);
        browser->awaited_id = 0;
    }
    json_auto_t *reply = take_json(&browser->reply);
    if (json_at(reply, "result"))
        return json_incref(json_at(reply, "result"));
    if (reply)
        error_set(err, ERR_INVALID, "%.500s", json_text_or(reply, "error.message", ""));
    else if (browser->is_closed)
        error_set(err, ERR_UNAVAILABLE, "the session has ended");
    else if (browser_is_held_up(browser))
        error_set(err, ERR_CONFLICT, "the page is held up");
    else
        error_set(err, ERR_LIMIT,
                  "the page did not answer within %lld s; try again, or close its tab",
                  (long long)limit_ms / 1000);
    return NULL;
}

json_t *browser_call(struct browser *browser, const char *session, const char *method,
                     json_t *params, struct error *err) {
    return browser_call_within(browser, BROWSER_CALL_MS, session, method, params, err);
}

bool browser_do(struct browser *browser, const char *method, json_t *params, struct error *err) {
    if (!browser->current) {
        json_decref(params);
        return error_set(err, ERR_NOT_FOUND, "no tab is open; use browser_navigate");
    }
    json_auto_t *result = browser_call(browser, browser->current->session, method, params, err);
    return result != NULL;
}

static bool are_tabs_attached(const struct browser *browser) {
    for (size_t i = 0; i < browser->tab_count; i++)
        if (!*browser->tabs[i]->session)
            return false;
    return true;
}

bool browser_open_tab(struct browser *browser, struct error *err) {
    json_auto_t *made = browser_call(browser, NULL, "Target.createTarget",
                                     json_pack("{ss}", "url", "about:blank"), err);
    if (!made)
        return false;
    browser_wait(browser, are_tabs_attached, BROWSER_CALL_MS);
    struct tab *tab = find_tab(browser, json_text_at(made, "targetId"));
    browser->current = tab ?: browser->current;
    return tab || error_set(err, ERR_LIMIT, "the new tab was closed at once; close another first");
}

static bool is_accepted(const struct browser *browser) {
    return browser->is_accepted;
}

void browser_init(struct browser *browser, int fd) {
    static const struct channel_events events = {on_note, on_data, NULL, on_end};
    browser->message.limit = MESSAGE_LIMIT;
    browser->notices = json_object();
    browser->downloads = json_array();
    browser->deadline = timer_new(uv_default_loop(), on_deadline, browser);
    browser->host = channel_new(uv_default_loop(), fd, &events, browser);
}

bool browser_connect(struct browser *browser, const char *key, struct error *err) {
    channel_send_note(browser->host,
                      json_pack("{ss ss sb}", "type", MESSAGE_CLIENT, "key", key, "tools", true));
    if (!browser_wait(browser, is_accepted, BROWSER_CALL_MS))
        return error_set(err, ERR_UNAVAILABLE, "the session has ended, or has too many clients");
    json_auto_t *result = browser_call(browser, NULL, "Target.setDiscoverTargets",
                                       json_pack("{sb}", "discover", true), err);
    browser_wait(browser, are_tabs_attached, BROWSER_CALL_MS);
    return result != NULL;
}
