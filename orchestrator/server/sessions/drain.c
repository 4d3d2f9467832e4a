#include "orchestrator/server/sessions/drain.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/loop.h"
#include "base/os/systemd.h"
#include "orchestrator/server/sessions/session_record.h"

#define GRACE_SECONDS 120
#define REMINDER_MS 60000

enum phase { SERVING, PATIENT, SEALING, DRAINED };

struct drain {
    struct registry *registry;
    struct capacity *capacity;
    struct queue *queue;
    struct pool *pool;
    struct cluster *cluster;
    enum phase phase;
    int64_t patient_until_steady_ms;
    struct timer *wakeup;   /* for that deadline, or at once after an event */
    struct timer *reminder; /* of systemd, while the server leaves its fleet */
    void (*on_drained)(void *user);
    void *user;
};

/* An agent whose socket passes through this node would lose its session with it. */
static bool is_in_use(const struct drain *drain) {
    return registry_count(drain->registry) || drain->cluster->ops->count_forwarded(drain->cluster);
}

/* Leaving has a deadline of its own, in fleet.uploadSeconds. */
static void on_reminder(void *user) {
    systemd_extend_timeout(GRACE_SECONDS);
    timer_start(((struct drain *)user)->reminder, REMINDER_MS);
}

/* systemd is asked to wait for the sessions' deadline, and then for as long as seals keep coming.
 */
static void on_wakeup(void *user) {
    struct drain *drain = user;
    if (drain->phase == PATIENT) {
        int64_t left_ms = drain->patient_until_steady_ms - clock_steady_ms();
        if (left_ms > 0 && is_in_use(drain)) {
            systemd_extend_timeout(left_ms / 1000 + GRACE_SECONDS);
            timer_start(drain->wakeup, left_ms);
            return;
        }
        drain->phase = SEALING;
        REGISTRY_FOREACH(session, drain->registry) {
            registry_end(drain->registry, session, ENDING_SERVER_STOPPED, NULL, NULL);
        }
    }
    systemd_extend_timeout(GRACE_SECONDS);
    if (drain->phase == SEALING && !registry_first(drain->registry) && pool_is_empty(drain->pool)) {
        drain->phase = DRAINED;
        timer_start(drain->reminder, REMINDER_MS);
        drain->on_drained(drain->user);
    }
}

static void wake(void *user) {
    struct drain *drain = user;
    if (drain->phase != SERVING)
        timer_start(drain->wakeup, 0);
}

static void on_session_changed(void *user, struct active_session *session) {
    (void)session;
    wake(user);
}

void drain_begin(struct drain *drain, const char *cause, int64_t patience_seconds) {
    if (drain->phase > PATIENT)
        return;
    int64_t seconds = drain->phase == SERVING ? patience_seconds : 0;
    log_info("%s: taking no new sessions; those that run are ended and sealed within %lld s", cause,
             (long long)seconds);
    drain->phase = PATIENT;
    drain->patient_until_steady_ms = clock_steady_ms() + 1000 * seconds;
    capacity_close(drain->capacity);
    queue_wake(drain->queue);
    drain->cluster->ops->begin_draining(drain->cluster);
    pool_stop(drain->pool, wake, drain);
    wake(drain);
}

struct drain *drain_new(uv_loop_t *loop, struct registry *registry, struct capacity *capacity,
                        struct queue *queue, struct pool *pool, struct cluster *cluster,
                        void (*on_drained)(void *user), void *user) {
    static const struct registry_events registry_events = {.on_ending = on_session_changed,
                                                           .on_removed = on_session_changed};
    static const struct cluster_events cluster_events = {.on_forward_ended = wake};
    struct drain *drain = memory_new(sizeof *drain);
    *drain = (struct drain){.registry = registry,
                            .capacity = capacity,
                            .queue = queue,
                            .pool = pool,
                            .cluster = cluster,
                            .wakeup = timer_new(loop, on_wakeup, drain),
                            .reminder = timer_new(loop, on_reminder, drain),
                            .on_drained = on_drained,
                            .user = user};
    registry_subscribe(registry, &registry_events, drain);
    subscribers_add(&cluster->subscribers, &cluster_events, drain);
    return drain;
}
