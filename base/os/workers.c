#include "base/os/workers.h"

#include "base/memory.h"

#include <sys/queue.h>

struct task {
    STAILQ_ENTRY(task) link;
    bool (*work)(void *user, struct error *err);
    void (*done)(void *user, const struct error *failure);
    void *user;
    bool ok;
    struct error err;
};

STAILQ_HEAD(tasks, task);

struct workers {
    uv_async_t wake;
    uv_mutex_t lock;
    uv_cond_t arrival;
    struct tasks waiting, finished;
    size_t pending;
};

static struct task *take_first(struct tasks *tasks) {
    struct task *task = STAILQ_FIRST(tasks);
    if (task)
        STAILQ_REMOVE_HEAD(tasks, link);
    return task;
}

static void serve(void *user) {
    struct workers *workers = user;
    uv_mutex_lock(&workers->lock);
    for (;;) {
        struct task *task = take_first(&workers->waiting);
        if (!task) {
            uv_cond_wait(&workers->arrival, &workers->lock);
            continue;
        }
        uv_mutex_unlock(&workers->lock);
        task->ok = task->work(task->user, &task->err);
        uv_mutex_lock(&workers->lock);
        STAILQ_INSERT_TAIL(&workers->finished, task, link);
        uv_async_send(&workers->wake);
    }
}

static void on_tasks_finished(uv_async_t *handle) {
    struct workers *workers = handle->data;
    for (;;) {
        uv_mutex_lock(&workers->lock);
        AUTO_FREE struct task *task = take_first(&workers->finished);
        uv_mutex_unlock(&workers->lock);
        if (!task)
            return;
        workers->pending--;
        task->done(task->user, task->ok ? NULL : &task->err);
    }
}

void workers_run(struct workers *workers, bool (*work)(void *user, struct error *err),
                 void (*done)(void *user, const struct error *failure), void *user) {
    struct task *task = memory_new(sizeof *task);
    *task = (struct task){.work = work, .done = done, .user = user};
    workers->pending++;
    uv_mutex_lock(&workers->lock);
    STAILQ_INSERT_TAIL(&workers->waiting, task, link);
    uv_cond_signal(&workers->arrival);
    uv_mutex_unlock(&workers->lock);
}

size_t workers_pending(const struct workers *workers) {
    return workers->pending;
}

struct workers *workers_new(uv_loop_t *loop, int threads) {
    struct workers *workers = memory_new(sizeof *workers);
    STAILQ_INIT(&workers->waiting);
    STAILQ_INIT(&workers->finished);
    workers->wake.data = workers;
    bool ok = uv_async_init(loop, &workers->wake, on_tasks_finished) == 0 &&
              uv_mutex_init(&workers->lock) == 0 && uv_cond_init(&workers->arrival) == 0;
    for (uv_thread_t thread; ok && threads > 0; threads--)
        ok = uv_thread_create(&thread, serve, workers) == 0;
    if (!ok)
        abort(); /* as libuv does without its own threads */
    return workers;
}
