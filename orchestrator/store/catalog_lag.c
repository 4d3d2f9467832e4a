#include "orchestrator/store/catalog_lag.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/loop.h"

#include <sys/queue.h>

#define WAIT_MS 5000

struct waiter {
    LIST_ENTRY(waiter) link;
    const struct catalog_lag *lag;
    struct timer *deadline;
    done_fn *on_whole;
    void *user;
};

struct catalog_lag {
    uv_loop_t *loop;
    int64_t whole_until_steady_ms;
    const char *reason; /* or NULL */
    LIST_HEAD(, waiter) waiters;
};

struct catalog_lag *catalog_lag_new(uv_loop_t *loop) {
    struct catalog_lag *lag = memory_new(sizeof *lag);
    lag->loop = loop;
    return lag;
}

bool catalog_lag_is_behind(const struct catalog_lag *lag) {
    return lag && clock_steady_ms() >= lag->whole_until_steady_ms;
}

static void release(void *user) {
    AUTO_FREE struct waiter *waiter = user;
    struct error behind;
    LIST_REMOVE(waiter, link);
    timer_free(waiter->deadline);
    error_set(&behind, ERR_UNAVAILABLE,
              "this node %s, so its answer could miss some sessions; try again later, or ask "
              "another node",
              waiter->lag->reason ?: "has not read the latest changes from the bucket");
    waiter->on_whole(waiter->user, catalog_lag_is_behind(waiter->lag) ? &behind : NULL);
}

void catalog_lag_clear(struct catalog_lag *lag, int64_t until_steady_ms) {
    struct waiter *waiter;
    lag->whole_until_steady_ms = until_steady_ms;
    lag->reason = NULL;
    if (!catalog_lag_is_behind(lag))
        LIST_FOREACH (waiter, &lag->waiters, link)
            timer_start(waiter->deadline, 0);
}

void catalog_lag_declare(struct catalog_lag *lag, const char *reason) {
    lag->whole_until_steady_ms = 0;
    lag->reason = reason;
}

void catalog_lag_await(struct catalog_lag *lag, done_fn *on_whole, void *user) {
    struct waiter *waiter = memory_new(sizeof *waiter);
    *waiter = (struct waiter){.lag = lag,
                              .deadline = timer_new(lag->loop, release, waiter),
                              .on_whole = on_whole,
                              .user = user};
    LIST_INSERT_HEAD(&lag->waiters, waiter, link);
    timer_start(waiter->deadline, WAIT_MS);
}
