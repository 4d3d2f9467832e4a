#include "orchestrator/session/monitor/unusual.h"

#include "base/memory.h"
#include "base/site.h"
#include "orchestrator/session/core/journal.h"
#include "orchestrator/wire/baseline.h"

struct unusual {
    struct session *session;
    const struct session_gate *gate;
    struct flags *flags;
    struct quarantine *quarantine;
    json_t *approved; /* habits, as keys */
    json_t
        *unraised; /* sentences, as keys; an entry cannot be written from inside another's event */
    struct timer *look;
    int64_t counts[MEASURES];
    bool is_exceeded[MEASURES];
    char *finding;
};

static const json_t *baseline_of(const struct unusual *detector) {
    const json_t *baseline = detector->session->config.baseline;
    return json_at(baseline, "usual") ? baseline : NULL;
}

/* Says only the widest of what is new: a write to a new site is first of all a new site. */
static char *judge(const struct unusual *detector, const struct habits *habits) {
    char *message = NULL;
    for (size_t kind = 0; kind < HABIT_KINDS && !message; kind++)
        if (!json_object_get(detector->approved, habits->of[kind]))
            message = baseline_judge_habit(baseline_of(detector), habits->of[kind]);
    return message;
}

static const char *keep_finding(struct unusual *detector, char *message) {
    free(detector->finding);
    detector->finding = message;
    return message;
}

static struct habits habits_of(const struct unusual *detector,
                               const struct paused_request *paused) {
    json_auto_t *url = journal_url(detector->session->journal, span_of(paused->url));
    return habits_of_request(paused->method, json_string_value(url));
}

static void raise_flag(struct unusual *detector, const char *message) {
    flags_raise(detector->flags, (struct flag){FLAG_UNUSUAL, message, message, NULL});
}

static void check_measures(struct unusual *detector) {
    struct gate_traffic traffic = session_gate_traffic(detector->gate);
    detector->counts[MEASURE_SENT] = traffic.bytes_sent;
    detector->counts[MEASURE_RECEIVED] = traffic.bytes_received;
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        if (detector->is_exceeded[measure])
            continue;
        AUTO_FREE char *message =
            baseline_judge_measure(baseline_of(detector), measure, detector->counts[measure]);
        if (!message)
            continue;
        detector->is_exceeded[measure] = true;
        quarantine_begin(detector->quarantine, FLAG_UNUSUAL, message);
        raise_flag(detector, message);
    }
}

static void look(void *user) {
    struct unusual *detector = user;
    json_auto_t *unraised = detector->unraised;
    const char *message;
    json_t *present;
    detector->unraised = json_object();
    json_object_foreach (unraised, message, present)
        raise_flag(detector, message);
    check_measures(detector);
}

const char *unusual_check_request(struct unusual *detector, const struct paused_request *paused) {
    if (!baseline_of(detector))
        return NULL;
    struct habits habits = habits_of(detector, paused);
    char *message = judge(detector, &habits);
    if (message)
        raise_flag(detector, message);
    return keep_finding(detector, message);
}

const char *unusual_check_host(struct unusual *detector, const struct host *host) {
    struct habits habits = habits_of_site(site_of_host(span_of(host->name)).name);
    return keep_finding(detector, judge(detector, &habits));
}

void unusual_note_approved(struct unusual *detector, const struct paused_request *paused) {
    struct habits habits = habits_of(detector, paused);
    for (size_t kind = 0; kind < HABIT_KINDS; kind++)
        json_object_set_new(detector->approved, habits.of[kind], json_true());
}

static void on_entry_logged(void *user, const struct journal_entry *entry) {
    struct unusual *detector = user;
    if (!baseline_of(detector) || !text_has_word("request download", entry->action->type))
        return;
    bool is_request = text_equals(entry->action->type, "request");
    detector->counts[is_request ? MEASURE_REQUESTS : MEASURE_DOWNLOADS]++;
    timer_ensure(detector->look, 0);
    if (!is_request)
        return;
    struct habits habits = habits_of_request(json_text_or(entry->fields, "method", ""),
                                             json_text_or(entry->fields, "url", ""));
    AUTO_FREE char *message = judge(detector, &habits);
    if (message)
        json_object_set_new(detector->unraised, message, json_true());
}

/* Bytes also flow without any entry. */
static void on_usage_report(void *user, json_t *report) {
    struct unusual *detector = user;
    (void)report;
    if (baseline_of(detector) && detector->session->state == SESSION_RUNNING)
        timer_ensure(detector->look, 0);
}

struct unusual *unusual_new(struct session *session, struct usage *usage,
                            const struct session_gate *gate, struct flags *flags,
                            struct quarantine *quarantine) {
    static const struct journal_events journal_events = {.on_entry_logged = on_entry_logged};
    static const struct usage_events usage_events = {.on_report = on_usage_report};
    struct unusual *detector = memory_new(sizeof *detector);
    *detector = (struct unusual){
        session, gate, flags, quarantine, .approved = json_object(), .unraised = json_object()};
    detector->look = timer_new(session->loop, look, detector);
    journal_subscribe(session->journal, &journal_events, detector);
    usage_subscribe(usage, &usage_events, detector);
    return detector;
}

static void destroy(void *user) {
    struct unusual *detector = user;
    timer_free(detector->look);
    json_decref(detector->approved);
    json_decref(detector->unraised);
    free(detector->finding);
    free(detector);
}

const struct part unusual_part = {.flush = look, .free = destroy};
