#include "orchestrator/session/usage.h"

#include "base/memory.h"
#include "base/os/footprint.h"
#include "base/os/wakeup_watch.h"
#include "orchestrator/session/capture.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/network.h"
#include "orchestrator/session/watchdog.h"
#include <math.h>

#define BUSY_SAMPLE_MS 1000
#define IDLE_SAMPLE_MS 5000
#define RESTING_SAMPLE_MS 60000
#define STIRRING_CPU_MS 10
#define IDLE_CPU_MS 20 /* between two samples */

struct usage {
    struct session *session;
    struct timer *next;
    struct wakeup_watch *tripwire;
    int64_t cpu_ms, peak_bytes;
    bool resting;
};

/* Seconds are in 64ths, about the kernel's tick, which are written without a tail of digits. */
static json_t *describe(const struct usage *usage) {
    const struct session *session = usage->session;
    json_t *report = json_pack("{sI sI sf sI sI}", "durationMs", (json_int_t)session_ms(session),
                               "commands", (json_int_t)session->command_count, "cpuSeconds",
                               round((double)usage->cpu_ms * 64 / 1000) / 64, "peakMemoryBytes",
                               (json_int_t)usage->peak_bytes, "droppedFrames",
                               (json_int_t)capture_dropped_frames(session->capture));
    network_add_usage(session->network, report);
    return report;
}

/* The time of a process that is killed with its parent is counted nowhere, so the sum can fall. */
static struct footprint measure(struct usage *usage) {
    struct footprint now = footprint_of_tree(getpid());
    usage->cpu_ms = now.cpu_ms > usage->cpu_ms ? now.cpu_ms : usage->cpu_ms;
    usage->peak_bytes = now.memory_bytes > usage->peak_bytes ? now.memory_bytes : usage->peak_bytes;
    if (usage->session->state == SESSION_RUNNING)
        watchdog_judge(usage->session->watchdog, &now);
    return now;
}

void usage_stir(struct usage *usage) {
    if (!usage->resting)
        return;
    usage->resting = false;
    wakeup_watch_disarm(usage->tripwire);
    watchdog_rest(usage->session->watchdog, false);
    timer_start(usage->next, BUSY_SAMPLE_MS);
}

static void tripped(void *usage) {
    usage_stir(usage);
}

/* Processes that do not run cannot grow, so nothing needs to look at them until one does. */
static void sample(void *user) {
    struct usage *usage = user;
    int64_t before_ms = usage->cpu_ms;
    struct footprint tree = measure(usage);
    bool busy = usage->cpu_ms - before_ms > IDLE_CPU_MS;
    usage->resting = !busy && wakeup_watch_arm(usage->tripwire, &tree, STIRRING_CPU_MS);
    watchdog_rest(usage->session->watchdog, usage->resting);
    timer_start(usage->next, busy             ? BUSY_SAMPLE_MS
                             : usage->resting ? RESTING_SAMPLE_MS
                                              : IDLE_SAMPLE_MS);
    control_send(usage->session->control,
                 json_pack("{ss so}", "type", "usage", "usage", describe(usage)));
}

json_t *usage_report(struct usage *usage) {
    if (usage->session->state == SESSION_RUNNING)
        measure(usage);
    return describe(usage);
}

void usage_start(struct usage *usage) {
    timer_start(usage->next, BUSY_SAMPLE_MS);
}

void usage_stop(struct usage *usage) {
    usage_stir(usage);
    timer_stop(usage->next);
    measure(usage);
}

struct usage *usage_new(struct session *session) {
    struct usage *usage = memory_new(sizeof *usage);
    usage->session = session;
    usage->next = timer_new(session->loop, sample, usage);
    usage->tripwire = wakeup_watch_new(session->loop, tripped, usage);
    return usage;
}

void usage_free(struct usage *usage) {
    timer_free(usage->next);
    wakeup_watch_free(usage->tripwire);
    free(usage);
}
