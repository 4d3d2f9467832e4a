#include "orchestrator/session/monitor/hidden_text.h"

#include "base/memory.h"
#include "base/site.h"
#include "orchestrator/session/core/journal.h"

#define QUOTE_LIMIT 240

struct hidden_text {
    struct session *session;
    struct flags *flags;
    struct quarantine *quarantine;
};

static void on_report(void *user, const struct page_report *report) {
    struct hidden_text *detector = user;
    const struct journal *journal = detector->session->journal;
    if (!text_equals(report->type, "hidden") || !detector->session->policy->monitor.hidden_text)
        return;
    struct span url = json_span(json_at(report->fields, "url"));
    struct site site = site_of_url(url);
    json_t *quote = journal_text(journal, json_span(json_at(report->fields, "text")), QUOTE_LIMIT);
    /* The agent reads the reason for a refusal, so that must not pass the instructions on. */
    AUTO_FREE char *reason = memory_format("A page%s%.100s hides words for an agent",
                                           site.name[0] ? " of " : "", site.name);
    AUTO_FREE char *message =
        memory_format("%s, in %.40s: \"%s\"", reason, json_text_or(report->fields, "how", "text"),
                      json_string_value(quote));
    quarantine_begin(detector->quarantine, FLAG_HIDDEN_TEXT, reason);
    flags_raise(
        detector->flags,
        (struct flag){FLAG_HIDDEN_TEXT, message, message,
                      json_pack("{si so* so}", "tab", report->target->tab, "url",
                                url.len ? journal_url(journal, url) : NULL, "text", quote)});
}

struct hidden_text *hidden_text_new(struct session *session, struct observer *observer,
                                    struct flags *flags, struct quarantine *quarantine) {
    static const struct observer_events events = {.on_report = on_report};
    struct hidden_text *detector = memory_new(sizeof *detector);
    *detector = (struct hidden_text){session, flags, quarantine};
    observer_subscribe(observer, &events, detector);
    return detector;
}

const struct part hidden_text_part = {.free = free};
