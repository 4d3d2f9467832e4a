#include "orchestrator/session/watchdog.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/sandbox/cgroup.h"

#define GLANCE_MS 200
#define MINUTE_MS 60000
#define LEAST_GROWTH ((int64_t)(8 * MIB))

struct watchdog {
    struct session *session;
    struct timer *glance, *end;
    int memory_events_fd; /* -1 without a cgroup */
    bool share_is_set;
    int64_t machine_bytes, growth_left_bytes;
    struct {
        int64_t since_steady_ms, count;
    } rates[WATCHDOG_RATES];
    const char *reason; /* of the first limit that was passed */
    char *message;
    bool kills;
};

/* An orderly end takes seconds, in which a page would go on eating what its neighbours need. */
static void end_session(void *user) {
    struct watchdog *watchdog = user;
    struct session *session = watchdog->session;
    session_end(session, watchdog->reason, watchdog->message, NULL);
    if (watchdog->kills && session->browser_alive)
        sandbox_kill(session->sandbox);
}

static void passed(struct watchdog *watchdog, enum limit limit) {
    if (!watchdog->reason) {
        watchdog->reason = limits_reason(limit);
        watchdog->message = limits_message(watchdog->session->policy, limit);
    }
    watchdog->kills |= limit != LIMIT_LOG && limit != LIMIT_REQUESTS;
    timer_ensure(watchdog->end, 0);
}

bool watchdog_allows(struct watchdog *watchdog, enum limit limit, int64_t amount) {
    if (amount <= limits_get(watchdog->session->policy, limit))
        return true;
    passed(watchdog, limit);
    return false;
}

void watchdog_count(struct watchdog *watchdog, enum watchdog_rate rate) {
    int64_t now_ms = clock_steady_ms();
    if (!watchdog->rates[rate].count ||
        now_ms - watchdog->rates[rate].since_steady_ms >= MINUTE_MS) {
        watchdog->rates[rate].since_steady_ms = now_ms;
        watchdog->rates[rate].count = 0;
    }
    watchdog_allows(watchdog, LIMIT_REQUESTS, ++watchdog->rates[rate].count);
}

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* True if the kernel keeps the count. */
static bool ask_cgroup(struct watchdog *watchdog) {
    enum cgroup_memory memory = cgroup_read_memory(watchdog->memory_events_fd);
    if (memory == CGROUP_MEMORY_KILLED)
        passed(watchdog, LIMIT_MEMORY);
    return memory != CGROUP_MEMORY_UNKNOWN;
}

/* Scratch folders are in memory, and so is shared memory that no process has mapped. */
void watchdog_judge(struct watchdog *watchdog, const struct footprint *tree) {
    const struct session *session = watchdog->session;
    int64_t scratch = sandbox_bytes_in(session->sandbox, HANDLE_PROFILE) +
                      sandbox_bytes_in(session->sandbox, HANDLE_DOWNLOADS) +
                      sandbox_bytes_in(session->sandbox, HANDLE_TMP);
    int64_t unmapped = sandbox_bytes_in(session->sandbox, HANDLE_SHARED) - tree->shared_bytes;
    int64_t memory = tree->memory_bytes + scratch + larger(unmapped, 0);
    int64_t room = limits_get(session->policy, LIMIT_SCRATCH) - scratch;
    watchdog_allows(watchdog, LIMIT_SCRATCH, scratch);
    if (!ask_cgroup(watchdog) && watchdog_allows(watchdog, LIMIT_MEMORY, memory))
        room = smaller(room, limits_get(session->policy, LIMIT_MEMORY) - memory);
    watchdog_allows(watchdog, LIMIT_PROCESSES,
                    larger(tree->processes, tree->threads / LIMITS_THREADS_PER_PROCESS));
    watchdog->growth_left_bytes = larger(room / 2, LEAST_GROWTH);
}

/* Walking the processes costs a hundred times as much as one look at the machine's total, and the
 * session cannot grow unless that does. Should a neighbour's shrinking hide it, usage.c's next
 * sample finds it. */
static void glance(void *user) {
    struct watchdog *watchdog = user;
    struct session *session = watchdog->session;
    if (!session->browser_alive)
        return;
    timer_start(watchdog->glance, GLANCE_MS);
    if (!watchdog->share_is_set)
        watchdog->share_is_set = sandbox_set_niceness(
            session->sandbox, limits_niceness(limits_get(session->policy, LIMIT_CPU_SHARE)));
    ask_cgroup(watchdog);
    int64_t machine_bytes = footprint_of_machine();
    watchdog->growth_left_bytes -= larger(machine_bytes - watchdog->machine_bytes, 0);
    watchdog->machine_bytes = machine_bytes;
    if (watchdog->growth_left_bytes < 0) {
        struct footprint tree = footprint_of_tree(getpid());
        watchdog_judge(watchdog, &tree);
    }
}

void watchdog_start(struct watchdog *watchdog) {
    const struct session *session = watchdog->session;
    watchdog->memory_events_fd = (int)json_int_or(session->plan, "memoryEvents", -1);
    watchdog->share_is_set = watchdog->memory_events_fd >= 0 ||
                             limits_get(session->policy, LIMIT_CPU_SHARE) == LIMITS_FULL_CPU_SHARE;
    timer_start(watchdog->glance, GLANCE_MS);
}

void watchdog_rest(struct watchdog *watchdog, bool resting) {
    if (resting && watchdog->share_is_set)
        timer_stop(watchdog->glance);
    else
        timer_ensure(watchdog->glance, 0);
}

void watchdog_explain(struct watchdog *watchdog, const char **reason, const char **message) {
    if (!text_ends(*reason, "Crashed"))
        return;
    ask_cgroup(watchdog);
    if (watchdog->reason) {
        *reason = watchdog->reason;
        *message = watchdog->message;
    }
}

struct watchdog *watchdog_new(struct session *session) {
    struct watchdog *watchdog = memory_new(sizeof *watchdog);
    *watchdog = (struct watchdog){.session = session, .memory_events_fd = -1};
    watchdog->glance = timer_new(session->loop, glance, watchdog);
    watchdog->end = timer_new(session->loop, end_session, watchdog);
    timer_unref(watchdog->glance);
    return watchdog;
}

void watchdog_free(struct watchdog *watchdog) {
    timer_free(watchdog->glance);
    timer_free(watchdog->end);
    free(watchdog->message);
    free(watchdog);
}
