#include "orchestrator/session/core/sandbox_reports.h"

#include "base/memory.h"
#include "orchestrator/sandbox/filter.h"
#include "orchestrator/session/core/journal.h"

#define CALL_NUMBERS 1024
#define REPEATS_MS 10000

struct refused_call {
    uint32_t waiting; /* how many are not in the log yet */
    bool is_known;
};

struct sandbox_reports {
    struct session *session;
    struct watchdog *watchdog;
    struct timer *next_entries;
    struct refused_call calls[2][CALL_NUMBERS]; /* by whether they come from a guest */
};

static void log_call(struct sandbox_reports *reports, bool is_from_guest, uint32_t number) {
    struct session *session = reports->session;
    struct refused_call *call = &reports->calls[is_from_guest][number];
    bool is_by_qemu = session->plan.settings.isolation == ISOLATION_VM && !is_from_guest;
    AUTO_FREE char *name = filter_call_name(number);
    json_t *fields = json_pack("{ss sI ss}", "call", name ?: "unknown", "count",
                               (json_int_t)call->waiting, "by", is_by_qemu ? "qemu" : "browser");
    if (journal_write(session->journal, &(struct action){"system", NULL, "sandbox", "syscall"},
                      fields))
        *call = (struct refused_call){.is_known = true};
}

static void log_waiting(void *user) {
    struct sandbox_reports *reports = user;
    for (int source = 0; source < 2; source++)
        for (uint32_t number = 0; number < CALL_NUMBERS; number++)
            if (reports->calls[source][number].waiting)
                log_call(reports, source, number);
}

/* Calls from before the session's start wait for that. */
static void count_refusal(struct sandbox_reports *reports, bool is_from_guest, uint32_t number) {
    number = number < CALL_NUMBERS ? number : CALL_NUMBERS - 1;
    struct refused_call *call = &reports->calls[is_from_guest][number];
    call->waiting += call->waiting < UINT32_MAX;
    if (reports->session->state != SESSION_RUNNING)
        return;
    if (call->is_known)
        timer_ensure(reports->next_entries, REPEATS_MS);
    else
        log_call(reports, is_from_guest, number);
}

void sandbox_reports_take(struct sandbox_reports *reports, struct report report,
                          bool is_from_guest) {
    if (report.kind == REPORT_REFUSED_CALL)
        count_refusal(reports, is_from_guest, report.value);
    else if (reports->session->state != SESSION_RUNNING)
        return;
    else if (report.kind == REPORT_PROCESSES)
        watchdog_allows(reports->watchdog, LIMIT_PROCESSES, report.value);
    else if (report.kind == REPORT_THREADS)
        watchdog_allows(reports->watchdog, LIMIT_PROCESSES,
                        report.value / LIMITS_THREADS_PER_PROCESS);
    else if (report.kind == REPORT_OUT_OF_MEMORY)
        watchdog_allows(reports->watchdog, LIMIT_MEMORY, INT64_MAX);
}

struct sandbox_reports *sandbox_reports_new(struct session *session, struct watchdog *watchdog) {
    struct sandbox_reports *reports = memory_new(sizeof *reports);
    reports->session = session;
    reports->watchdog = watchdog;
    reports->next_entries = timer_new(session->loop, log_waiting, reports);
    timer_unref(reports->next_entries);
    return reports;
}

static void destroy(void *user) {
    struct sandbox_reports *reports = user;
    timer_free(reports->next_entries);
    free(reports);
}

const struct part sandbox_reports_part = {
    .start = log_waiting, .flush = log_waiting, .free = destroy};
