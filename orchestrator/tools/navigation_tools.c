/* The tools that move between pages and tabs, or that wait. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "cdp/rules.h"
#include "orchestrator/tools/snapshot.h"

#define TEXT_WAIT_SECONDS 10
#define APPROVAL_WAIT_SECONDS 45 /* clients commonly give a call up after a minute */
#define POLL_MS 50

static bool go_to(struct tool_call *call, struct error *err) {
    json_auto_t *url = json_copy(json_at(call->arguments, "url"));
    if (!cdp_url_check_typed(url, err))
        return error_prefix(err, "url");
    if (!call->browser->current && !browser_open_tab(call->browser, err))
        return false;
    json_auto_t *result = browser_call(call->browser, call->browser->current->session,
                                       "Page.navigate", json_pack("{sO}", "url", url), err);
    if (!result)
        return err->kind == ERR_CONFLICT;
    const char *failure = json_text_at(result, "errorText");
    if (json_bool_or(result, "isDownload", false))
        browser_add_notice(call->browser, "The address is a download; see browser_downloads.");
    else if (failure && !text_equals(failure, "net::ERR_HTTP_RESPONSE_CODE_FAILURE"))
        return error_set(err, ERR_UNAVAILABLE, "the page did not load: %.550s", failure);
    return true;
}

static bool go_back(struct tool_call *call, struct error *err) {
    const struct frame *frame = frames_main(call->frames, err);
    json_auto_t *history =
        frame ? browser_call(call->browser, frame->session, "Page.getNavigationHistory", NULL, err)
              : NULL;
    if (!history)
        return false;
    const json_t *entry = json_array_get(json_at(history, "entries"),
                                         (size_t)json_int_or(history, "currentIndex", 0) - 1);
    if (!entry)
        return error_set(err, ERR_INVALID, "this tab has no earlier page");
    return browser_do(call->browser, "Page.navigateToHistoryEntry",
                      json_pack("{sO}", "entryId", json_at(entry, "id")), err);
}

static void list_tabs(struct tool_call *call) {
    struct error full;
    for (size_t i = 0; i < call->browser->tab_count; i++) {
        const struct tab *tab = call->browser->tabs[i];
        const json_t *info = tab->info;
        bytes_format(&call->text, &full, "%zu%s: ", i,
                     tab == call->browser->current ? " (current)" : "");
        snapshot_write_quoted(call, json_at(info, "title"), 100);
        bytes_add(&call->text, SPAN(" at "), &full);
        snapshot_write_quoted(call, json_at(info, "url"), 300);
        bytes_add(&call->text, SPAN("\n"), &full);
    }
}

static bool close_tab(struct browser *browser, const struct tab *tab, struct error *err) {
    size_t count = browser->tab_count;
    json_auto_t *closed = browser_call(browser, NULL, "Target.closeTarget",
                                       json_pack("{ss}", "targetId", tab->id), err);
    for (int64_t end_ms = clock_steady_ms() + 2000;
         closed && browser->tab_count == count && clock_steady_ms() < end_ms;)
        browser_sleep(browser, 5);
    return closed != NULL;
}

static bool use_tabs(struct tool_call *call, struct error *err) {
    struct browser *browser = call->browser;
    const char *action = json_text_at(call->arguments, "action");
    int64_t index = json_int_or(call->arguments, "index", -1);
    struct tab *tab = index < 0 && text_equals(action, "close") ? browser->current : NULL;
    if (index >= 0 && (size_t)index < browser->tab_count)
        tab = browser->tabs[index];
    if (!tab && text_has_word("close select", action))
        return error_set(err, ERR_INVALID,
                         "index: must be that of one of the %zu tabs, counted from 0",
                         browser->tab_count);
    if (text_equals(action, "close") && !close_tab(browser, tab, err))
        return false;
    if (text_equals(action, "select"))
        browser->current = tab;
    if (text_equals(action, "new") &&
        !(browser_open_tab(browser, err) && (!json_at(call->arguments, "url") || go_to(call, err))))
        return false;
    if (!text_equals(action, "list") && browser->current) {
        json_decref(browser_call(browser, NULL, "Target.activateTarget",
                                 json_pack("{ss}", "targetId", browser->current->id), err));
        if (!snapshot_write_change(call, err))
            return false;
    }
    list_tabs(call);
    return true;
}

static bool handle_dialog(struct tool_call *call, struct error *err) {
    struct tab *tab = call->browser->current;
    json_auto_t *dialog = tab ? take_json(&tab->dialog) : NULL;
    if (!dialog)
        return error_set(err, ERR_INVALID, "no dialog is open in this tab");
    return browser_do(
        call->browser, "Page.handleJavaScriptDialog",
        json_pack("{sO sO*}", "accept", json_at(call->arguments, "accept"), "promptText",
                  json_at(call->arguments, "promptText") ?: json_at(dialog, "defaultPrompt")),
        err);
}

/* The lines quote the page's text, so what is sought is quoted in the same way. */
static bool shows(const json_t *snapshot, const json_t *text) {
    AUTO_FREE char *quoted = json_dumps(text, JSON_ENCODE_ANY);
    quoted[strlen(quoted) - 1] = '\0';
    for (size_t i = 0; i < json_array_size(json_at(snapshot, "lines")); i++)
        if (strstr(json_string_value(json_array_get(json_at(snapshot, "lines"), i)), quoted + 1))
            return true;
    return false;
}

static bool is_decided(const struct browser *browser) {
    return !browser->approvals;
}

static bool wait_for(struct tool_call *call, struct error *err) {
    const json_t *text = json_at(call->arguments, "text"),
                 *gone = json_at(call->arguments, "textGone");
    const json_t *time = json_at(call->arguments, "time");
    double seconds = time                       ? json_number_value(time)
                     : call->browser->approvals ? APPROVAL_WAIT_SECONDS
                                                : TEXT_WAIT_SECONDS;
    int64_t end_ms = clock_steady_ms() + (int64_t)(1000 * seconds);
    if (!text && !gone) {
        if (call->browser->approvals)
            browser_wait(call->browser, is_decided, end_ms - clock_steady_ms());
        else if (time)
            browser_sleep(call->browser, end_ms - clock_steady_ms());
        return true;
    }
    do {
        json_auto_t *snapshot = snapshot_take(call->frames, "snapshot", err);
        if (snapshot && (!text || shows(snapshot, text)) && (!gone || !shows(snapshot, gone)))
            return true;
        if (call->browser->is_closed || !call->browser->current || call->browser->current->dialog)
            return error_set(err, ERR_CONFLICT, "the page is held up, or has closed");
        browser_sleep(call->browser, POLL_MS);
    } while (clock_steady_ms() < end_ms);
    return error_set(
        err, ERR_LIMIT,
        "the text did not %s within %g s; look with browser_snapshot, or pass a longer time",
        text ? "appear" : "go", seconds);
}

static bool hand_over(struct tool_call *call, struct error *err) {
    json_int_t seconds = json_int_or(call->arguments, "timeoutSeconds", APPROVAL_WAIT_SECONDS);
    json_auto_t *result =
        browser_call_within(call->browser, INT32_MAX, NULL, "Vitrine.requestHandoff",
                            json_pack("{sO sI}", "reason", json_at(call->arguments, "reason"),
                                      "timeoutSeconds", seconds),
                            err);
    return result != NULL;
}

const struct tool navigation_tools[] = {
    {"browser_navigate", go_to, true},
    {"browser_navigate_back", go_back, true},
    {"browser_tabs", use_tabs, false},
    {"browser_handle_dialog", handle_dialog, true},
    {"browser_wait_for", wait_for, true},
    {"browser_hand_over", hand_over, true},
    {0},
};
