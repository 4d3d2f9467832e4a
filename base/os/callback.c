#include "base/os/callback.h"

#include "base/memory.h"
#include "base/os/loop.h"

struct pending {
    struct timer *timer;
    done_fn *on_done;
    result_fn *on_result;
    void *user;
    json_t *result;
    bool failed;
    struct error failure;
};

static void on_next_turn(void *user) {
    AUTO_FREE struct pending *pending = user;
    const struct error *failure = pending->failed ? &pending->failure : NULL;
    if (pending->on_done)
        pending->on_done(pending->user, failure);
    else
        pending->on_result(pending->user, failure ? NULL : pending->result, failure);
    json_decref(pending->result);
    timer_free(pending->timer);
}

static struct pending *schedule(uv_loop_t *loop, void *user, const struct error *failure) {
    struct pending *pending = memory_new(sizeof *pending);
    pending->timer = timer_new(loop, on_next_turn, pending);
    pending->user = user;
    pending->failed = failure != NULL;
    if (failure)
        pending->failure = *failure;
    timer_start(pending->timer, 0);
    return pending;
}

void callback_done(uv_loop_t *loop, done_fn *on_done, void *user, const struct error *failure) {
    schedule(loop, user, failure)->on_done = on_done;
}

void callback_result(uv_loop_t *loop, result_fn *on_result, void *user, json_t *result,
                     const struct error *failure) {
    struct pending *pending = schedule(loop, user, failure);
    pending->on_result = on_result;
    pending->result = result;
}
