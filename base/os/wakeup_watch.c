#include "base/os/wakeup_watch.h"

#include "base/memory.h"

#include <signal.h>
#include <time.h>

struct wakeup_watch {
    uv_signal_t signal;
    timer_t timers[FOOTPRINT_MAX_PIDS];
    size_t count;
    void (*on_tripped)(void *user);
    void *user;
};

void wakeup_watch_disarm(struct wakeup_watch *tripwire) {
    while (tripwire->count)
        timer_delete(tripwire->timers[--tripwire->count]);
}

static void signalled(uv_signal_t *handle, int number) {
    (void)number;
    struct wakeup_watch *tripwire = handle->data;
    if (!tripwire->count)
        return;
    wakeup_watch_disarm(tripwire);
    tripwire->on_tripped(tripwire->user);
}

static bool watch(struct wakeup_watch *tripwire, pid_t pid, int cpu_ms) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGVTALRM};
    struct itimerspec after = {.it_value = {cpu_ms / 1000, cpu_ms % 1000 * 1000000L}};
    timer_t *timer = &tripwire->timers[tripwire->count];
    clockid_t clock;
    if (clock_getcpuclockid(pid, &clock) != 0 || timer_create(clock, &event, timer) < 0)
        return false;
    tripwire->count++;
    return timer_settime(*timer, 0, &after, NULL) == 0;
}

bool wakeup_watch_arm(struct wakeup_watch *tripwire, const struct footprint *tree, int cpu_ms) {
    wakeup_watch_disarm(tripwire);
    bool ok = tree->processes <= FOOTPRINT_MAX_PIDS;
    for (int64_t i = 0; ok && i < tree->processes; i++)
        ok = watch(tripwire, tree->pids[i], cpu_ms);
    if (!ok)
        wakeup_watch_disarm(tripwire);
    return ok;
}

struct wakeup_watch *wakeup_watch_new(uv_loop_t *loop, void (*on_tripped)(void *user), void *user) {
    struct wakeup_watch *tripwire = memory_new(sizeof *tripwire);
    *tripwire =
        (struct wakeup_watch){.signal.data = tripwire, .on_tripped = on_tripped, .user = user};
    uv_signal_init(loop, &tripwire->signal);
    uv_signal_start(&tripwire->signal, signalled, SIGVTALRM);
    uv_unref((uv_handle_t *)&tripwire->signal);
    return tripwire;
}

static void released(uv_handle_t *handle) {
    free(handle->data);
}

void wakeup_watch_free(struct wakeup_watch *tripwire) {
    wakeup_watch_disarm(tripwire);
    uv_close((uv_handle_t *)&tripwire->signal, released);
}
