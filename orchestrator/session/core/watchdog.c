#include "orchestrator/session/core/watchdog.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/sandbox/cgroup.h"

#include <sys/param.h>

#define CHECK_INTERVAL_MS 200
#define MINUTE_MS 60000
#define LEAST_GROWTH ((int64_t)(8 * MIB))

struct rate_window {
    int64_t since_steady_ms, count;
};

struct watchdog {
    struct session *session;
    struct timer *quick_check, *end;
    int memory_events_fd; /* -1 without a cgroup */
    bool is_cpu_share_set;
    int64_t machine_bytes;     /* the machine's use of memory at the last quick check */
    int64_t growth_left_bytes; /* how much more that may grow before the processes are walked */
    struct rate_window rates[WATCHDOG_RATES];
    const char *reason; /* of the first limit that was passed */
    char *message;
    bool kills_browser;
};

static int64_t limit_of(const struct watchdog *watchdog, enum limit limit) {
    return limits_get(&watchdog->session->policy->limits, limit);
}

/* An orderly end takes seconds, in which a page would go on using what its neighbours need. */
static void on_end_due(void *user) {
    struct watchdog *watchdog = user;
    struct session *session = watchdog->session;
    session_end(session, watchdog->reason, watchdog->message, NULL);
    if (watchdog->kills_browser && session->is_browser_alive)
        sandbox_kill(session->sandbox);
}

static void end_for(struct watchdog *watchdog, enum limit limit) {
    if (!watchdog->reason) {
        watchdog->reason = limits_reason(limit);
        watchdog->message = limits_message(&watchdog->session->policy->limits, limit);
    }
    if (limit != LIMIT_LOG && limit != LIMIT_REQUESTS)
        watchdog->kills_browser = true;
    timer_ensure(watchdog->end, 0);
}

bool watchdog_allows(struct watchdog *watchdog, enum limit limit, int64_t amount) {
    if (amount <= limit_of(watchdog, limit))
        return true;
    end_for(watchdog, limit);
    return false;
}

void watchdog_count(struct watchdog *watchdog, enum watchdog_rate rate) {
    struct rate_window *window = &watchdog->rates[rate];
    int64_t now_ms = clock_steady_ms();
    if (!window->count || now_ms - window->since_steady_ms >= MINUTE_MS)
        *window = (struct rate_window){now_ms, 0};
    window->count++;
    watchdog_allows(watchdog, LIMIT_REQUESTS, window->count);
}

/* Returns whether the kernel enforces the limit on memory. */
static bool check_cgroup(struct watchdog *watchdog) {
    enum cgroup_memory memory = cgroup_read_memory(watchdog->memory_events_fd);
    if (memory == CGROUP_MEMORY_KILLED)
        end_for(watchdog, LIMIT_MEMORY);
    return memory != CGROUP_MEMORY_UNKNOWN;
}

/* Scratch folders count as memory, and so does shared memory that no process has mapped. */
void watchdog_check(struct watchdog *watchdog, const struct footprint *tree) {
    const struct sandbox *sandbox = watchdog->session->sandbox;
    int64_t scratch = sandbox_bytes_in(sandbox, HANDLE_PROFILE) +
                      sandbox_bytes_in(sandbox, HANDLE_DOWNLOADS) +
                      sandbox_bytes_in(sandbox, HANDLE_TMP);
    int64_t unmapped = sandbox_bytes_in(sandbox, HANDLE_SHARED) - tree->shared_bytes;
    int64_t memory = tree->memory_bytes + scratch + MAX(unmapped, 0);
    int64_t room = limit_of(watchdog, LIMIT_SCRATCH) - scratch;
    watchdog_allows(watchdog, LIMIT_SCRATCH, scratch);
    if (!check_cgroup(watchdog) && watchdog_allows(watchdog, LIMIT_MEMORY, memory))
        room = MIN(room, limit_of(watchdog, LIMIT_MEMORY) - memory);
    watchdog_allows(watchdog, LIMIT_PROCESSES,
                    MAX(tree->processes, tree->threads / LIMITS_THREADS_PER_PROCESS));
    watchdog->growth_left_bytes = MAX(room / 2, LEAST_GROWTH);
}

/* Walking the processes costs a hundred times as much as reading the machine's total, and the
 * session cannot grow unless that total does. If a neighbour's shrinking hides the growth, the next
 * sample in usage.c finds it. */
static void on_quick_check_due(void *user) {
    struct watchdog *watchdog = user;
    struct session *session = watchdog->session;
    if (!session->is_browser_alive)
        return;
    timer_start(watchdog->quick_check, CHECK_INTERVAL_MS);
    if (!watchdog->is_cpu_share_set)
        watchdog->is_cpu_share_set = sandbox_set_niceness(
            session->sandbox, limits_niceness(session->policy->limits.cpu_share));
    check_cgroup(watchdog);
    int64_t machine_bytes = footprint_of_machine();
    watchdog->growth_left_bytes -= MAX(machine_bytes - watchdog->machine_bytes, 0);
    watchdog->machine_bytes = machine_bytes;
    if (watchdog->growth_left_bytes < 0) {
        struct footprint tree = footprint_of_tree(getpid());
        watchdog_check(watchdog, &tree);
    }
}

void watchdog_set_resting(struct watchdog *watchdog, bool is_resting) {
    if (is_resting && watchdog->is_cpu_share_set)
        timer_stop(watchdog->quick_check);
    else
        timer_ensure(watchdog->quick_check, 0);
}

void watchdog_explain_crash(struct watchdog *watchdog) {
    if (!text_ends(watchdog->session->ending.reason, "Crashed"))
        return;
    check_cgroup(watchdog);
    if (watchdog->reason)
        session_replace_end_cause(watchdog->session, watchdog->reason, watchdog->message);
}

struct watchdog *watchdog_new(struct session *session) {
    struct watchdog *watchdog = memory_new(sizeof *watchdog);
    *watchdog = (struct watchdog){.session = session, .memory_events_fd = -1};
    watchdog->quick_check = timer_new(session->loop, on_quick_check_due, watchdog);
    watchdog->end = timer_new(session->loop, on_end_due, watchdog);
    timer_unref(watchdog->quick_check);
    return watchdog;
}

static void start(void *user) {
    struct watchdog *watchdog = user;
    watchdog->memory_events_fd = watchdog->session->plan.memory_events_fd;
    watchdog->is_cpu_share_set =
        watchdog->memory_events_fd >= 0 ||
        watchdog->session->policy->limits.cpu_share == LIMITS_FULL_CPU_SHARE;
    timer_start(watchdog->quick_check, CHECK_INTERVAL_MS);
}

static void destroy(void *user) {
    struct watchdog *watchdog = user;
    timer_free(watchdog->quick_check);
    timer_free(watchdog->end);
    free(watchdog->message);
    free(watchdog);
}

const struct part watchdog_part = {.start = start, .free = destroy};
