#include "base/os/wakeup_watch.h"

#include "base/memory.h"

#include <signal.h>
#include <time.h>

struct wakeup_watch {
    uv_signal_t signal;
    timer_t timers[FOOTPRINT_MAX_PIDS];
    size_t count;
    void (*on_wakeup)(void *user);
    void *user;
};

void wakeup_watch_disarm(struct wakeup_watch *watch) {
    while (watch->count)
        timer_delete(watch->timers[--watch->count]);
}

static void on_signal(uv_signal_t *handle, int number) {
    (void)number;
    struct wakeup_watch *watch = handle->data;
    if (!watch->count)
        return;
    wakeup_watch_disarm(watch);
    watch->on_wakeup(watch->user);
}

static bool watch_process(struct wakeup_watch *watch, pid_t pid, int cpu_ms) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGVTALRM};
    struct itimerspec after = {.it_value = {cpu_ms / 1000, cpu_ms % 1000 * 1000000L}};
    timer_t *timer = &watch->timers[watch->count];
    clockid_t clock;
    if (clock_getcpuclockid(pid, &clock) != 0 || timer_create(clock, &event, timer) < 0)
        return false;
    watch->count++;
    return timer_settime(*timer, 0, &after, NULL) == 0;
}

bool wakeup_watch_arm(struct wakeup_watch *watch, const struct footprint *tree, int cpu_ms) {
    wakeup_watch_disarm(watch);
    bool ok = tree->processes <= FOOTPRINT_MAX_PIDS;
    for (int64_t i = 0; ok && i < tree->processes; i++)
        ok = watch_process(watch, tree->pids[i], cpu_ms);
    if (!ok)
        wakeup_watch_disarm(watch);
    return ok;
}

struct wakeup_watch *wakeup_watch_new(uv_loop_t *loop, void (*on_wakeup)(void *user), void *user) {
    struct wakeup_watch *watch = memory_new(sizeof *watch);
    *watch = (struct wakeup_watch){.signal.data = watch, .on_wakeup = on_wakeup, .user = user};
    uv_signal_init(loop, &watch->signal);
    uv_signal_start(&watch->signal, on_signal, SIGVTALRM);
    uv_unref((uv_handle_t *)&watch->signal);
    return watch;
}

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

void wakeup_watch_free(struct wakeup_watch *watch) {
    wakeup_watch_disarm(watch);
    uv_close((uv_handle_t *)&watch->signal, on_closed);
}
