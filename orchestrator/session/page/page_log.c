#include "orchestrator/session/page/page_log.h"

#include "base/memory.h"
#include "base/text.h"

#define TEXT_LIMIT 500

struct page_log {
    struct session *session;
    struct masking *masking;
    struct typing *typing;
    const struct script_attribution *attribution;
};

static void add_value(struct page_log *log, const json_t *report, json_t *fields) {
    const char *reason = masking_reason(log->masking, report);
    if (json_is_boolean(json_at(report, "checked"))) {
        json_object_set(fields, "checked", json_at(report, "checked"));
    } else if (reason) {
        json_put(fields, "masked", json_true());
        json_put(fields, "reason", json_string(reason));
        masking_add(log->masking, report, json_text_or(report, "text", ""));
    } else {
        struct span text = json_span(json_at(report, "text"));
        json_put(fields, "text", journal_text(log->session->journal, text, TEXT_LIMIT));
    }
}

static void add_details(const struct journal *journal, const json_t *report, json_t *fields) {
    static const char *const keys[] = {"button", "keys", "onto"};
    for (size_t i = 0; i < COUNT(keys); i++) {
        struct span text = json_span(json_at(report, keys[i]));
        if (text.data)
            json_put(fields, keys[i], journal_text(journal, text, OBSERVER_NAME_LIMIT));
    }
    if (json_is_integer(json_at(report, "count")))
        json_object_set(fields, "count", json_at(report, "count"));
}

static void log_title(struct journal *journal, const struct page_report *report) {
    struct span title = json_span(json_at(report->fields, "title"));
    journal_write(journal, &(struct action){"page", NULL, "page", "title"},
                  json_pack("{si so}", "tab", report->target->tab, "title",
                            journal_text(journal, title, TEXT_LIMIT)));
}

static void on_report(void *user, const struct page_report *report) {
    struct page_log *log = user;
    struct journal *journal = log->session->journal;
    if (text_equals(report->type, "title"))
        log_title(journal, report);
    if (!text_has_word("click drag key select set submit", report->type))
        return;
    const char *client = script_attribution_of_stack(log->attribution, report->stack);
    bool sets_value = text_equals(report->type, "set");
    if (sets_value && !client) /* a page that fills its own field does not act */
        return;
    /* A person's keys have entries of their own. */
    if (text_equals(report->type, "key") && session_acting_holder(log->session)) {
        typing_end_run(log->typing);
        return;
    }
    json_t *fields = observer_describe(journal, report);
    struct action action = journal_act(journal, "page", sets_value ? "input" : report->type);
    if (report->stack.data) {
        json_put(fields, "byScript", json_true());
        action.actor = client ? "agent" : "page";
        action.key = client;
    }
    if (sets_value || text_equals(report->type, "select"))
        add_value(log, report->fields, fields);
    add_details(journal, report->fields, fields);
    typing_log_after(log->typing, action, fields);
}

static void log_exception(struct page_log *log, int tab, struct span written) {
    struct journal *journal = log->session->journal;
    struct error err;
    json_auto_t *params = cdp_parse(written, &err);
    const json_t *exception = json_at(params, "exceptionDetails.exception");
    struct span text =
        span_of(json_text_or(exception, "description", json_text_or(exception, "value", "")));
    journal_write(journal, &(struct action){"page", NULL, "page", "error"},
                  json_pack("{si so}", "tab", tab, "message",
                            journal_text(journal, span_cut(&text, '\n'), TEXT_LIMIT)));
}

static void log_submission(struct page_log *log, int tab, struct span written) {
    struct journal *journal = log->session->journal;
    struct error err;
    json_auto_t *params = cdp_parse(written, &err);
    const char *reason = json_text_at(params, "reason");
    if (!text_starts(reason, "formSubmission"))
        return;
    const char *client = script_attribution_of_form(log->attribution);
    journal_write(journal, &(struct action){client ? "agent" : "page", client, "browser", "submit"},
                  json_pack("{si sO* ss so}", "tab", tab, "byScript", client ? json_true() : NULL,
                            "method", text_ends(reason, "Post") ? "POST" : "GET", "url",
                            journal_url(journal, json_span(json_at(params, "url")))));
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    if (text_equals(event->method, "Runtime.exceptionThrown"))
        log_exception(user, target->tab, event->params);
    else if (text_equals(event->method, "Page.frameRequestedNavigation"))
        log_submission(user, target->tab, event->params);
}

struct page_log *page_log_new(struct session *session, struct masking *masking, struct tabs *tabs,
                              struct observer *observer, struct typing *typing,
                              const struct script_attribution *attribution) {
    static const struct tabs_events tabs_events = {.on_target_event = on_target_event};
    static const struct observer_events observer_events = {.on_report = on_report};
    struct page_log *log = memory_new(sizeof *log);
    *log = (struct page_log){session, masking, typing, attribution};
    tabs_subscribe(tabs, &tabs_events, log);
    observer_subscribe(observer, &observer_events, log);
    return log;
}

const struct part page_log_part = {.free = free};
