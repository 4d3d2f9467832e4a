#include "orchestrator/session/core/usage.h"

#include "base/memory.h"
#include "base/os/wakeup_watch.h"
#include "orchestrator/session/core/journal.h"
#include "orchestrator/wire/messages.h"

#include <math.h>
#include <sys/param.h>

#define BUSY_SAMPLE_MS 1000
#define IDLE_SAMPLE_MS 5000
#define RESTING_SAMPLE_MS 60000
#define WAKING_CPU_MS 10 /* this much processor time ends a rest */
#define IDLE_CPU_MS 20   /* at most, between two samples */

struct usage {
    struct session *session;
    struct server_channel *server;
    struct watchdog *watchdog;
    struct timer *next_sample;
    struct wakeup_watch *wakeups;
    int64_t commands, cpu_ms, peak_bytes;
    bool is_resting;
    struct subscribers subscribers;
};

void usage_subscribe(struct usage *usage, const struct usage_events *events, void *user) {
    subscribers_add(&usage->subscribers, events, user);
}

void usage_count_command(struct usage *usage) {
    usage->commands++;
}

static json_t *describe(const struct usage *usage) {
    /* A 64th of a second is about the kernel's tick, and is written without a tail of digits. */
    double cpu_seconds = round((double)usage->cpu_ms * 64 / 1000) / 64;
    json_t *report =
        json_pack("{sI sI sf sI}", "durationMs", (json_int_t)session_ms(usage->session), "commands",
                  (json_int_t)usage->commands, "cpuSeconds", cpu_seconds, "peakMemoryBytes",
                  (json_int_t)usage->peak_bytes);
    SUBSCRIBERS_EMIT(&usage->subscribers, usage_events, on_report, report);
    return report;
}

/* The time of a process that is killed with its parent is counted nowhere, so the sum can fall. */
static struct footprint measure(struct usage *usage) {
    struct footprint tree = footprint_of_tree(getpid());
    usage->cpu_ms = MAX(usage->cpu_ms, tree.cpu_ms);
    usage->peak_bytes = MAX(usage->peak_bytes, tree.memory_bytes);
    if (usage->session->state == SESSION_RUNNING)
        watchdog_check(usage->watchdog, &tree);
    return tree;
}

json_t *usage_report(struct usage *usage) {
    if (usage->session->state == SESSION_RUNNING)
        measure(usage);
    return describe(usage);
}

static void stop_resting(void *user) {
    struct usage *usage = user;
    if (!usage->is_resting)
        return;
    usage->is_resting = false;
    wakeup_watch_disarm(usage->wakeups);
    watchdog_set_resting(usage->watchdog, false);
    timer_start(usage->next_sample, BUSY_SAMPLE_MS);
}

/* Processes that do not run cannot grow, so nothing needs to look at them until one wakes. */
static void on_sample_due(void *user) {
    struct usage *usage = user;
    int64_t before_ms = usage->cpu_ms;
    struct footprint tree = measure(usage);
    bool is_busy = usage->cpu_ms - before_ms > IDLE_CPU_MS;
    usage->is_resting = !is_busy && wakeup_watch_arm(usage->wakeups, &tree, WAKING_CPU_MS);
    watchdog_set_resting(usage->watchdog, usage->is_resting);
    if (is_busy)
        timer_start(usage->next_sample, BUSY_SAMPLE_MS);
    else
        timer_start(usage->next_sample, usage->is_resting ? RESTING_SAMPLE_MS : IDLE_SAMPLE_MS);
    server_channel_send(usage->server, MESSAGE_USAGE, json_pack("{so}", "usage", describe(usage)));
}

static void on_entry_logged(void *user, const struct journal_entry *entry) {
    (void)entry;
    stop_resting(user);
}

struct usage *usage_new(struct session *session, struct server_channel *server,
                        struct watchdog *watchdog) {
    static const struct journal_events events = {.on_entry_logged = on_entry_logged};
    struct usage *usage = memory_new(sizeof *usage);
    *usage = (struct usage){.session = session, .server = server, .watchdog = watchdog};
    usage->next_sample = timer_new(session->loop, on_sample_due, usage);
    usage->wakeups = wakeup_watch_new(session->loop, stop_resting, usage);
    journal_subscribe(session->journal, &events, usage);
    return usage;
}

static void start(void *user) {
    struct usage *usage = user;
    timer_start(usage->next_sample, BUSY_SAMPLE_MS);
}

/* Takes the last sample while the browser is still there. */
static void stop(void *user) {
    struct usage *usage = user;
    stop_resting(usage);
    timer_stop(usage->next_sample);
    measure(usage);
}

static void destroy(void *user) {
    struct usage *usage = user;
    timer_free(usage->next_sample);
    wakeup_watch_free(usage->wakeups);
    free(usage);
}

const struct part usage_part = {.start = start, .stop = stop, .free = destroy};
