#include "base/os/loop.h"

#include "base/memory.h"

#include <errno.h>
#include <sys/queue.h>

#define ACCEPT_RETRY_MS 100
#define ACCEPTS_AT_ONCE 64

struct timer {
    uv_timer_t handle;
    void (*on_time)(void *user);
    void *user;
};

static void free_handle(uv_handle_t *handle) {
    free(handle);
}

struct timer *timer_new(uv_loop_t *loop, void (*on_time)(void *user), void *user) {
    struct timer *timer = memory_new(sizeof *timer);
    uv_timer_init(loop, &timer->handle);
    timer->on_time = on_time;
    timer->user = user;
    return timer;
}

static void on_timer(uv_timer_t *handle) {
    struct timer *timer = (struct timer *)handle;
    timer->on_time(timer->user);
}

void timer_start(struct timer *timer, int64_t delay_ms) {
    uv_timer_start(&timer->handle, on_timer, delay_ms > 0 ? (uint64_t)delay_ms : 0, 0);
}

void timer_ensure(struct timer *timer, int64_t delay_ms) {
    if (!uv_is_active((uv_handle_t *)&timer->handle))
        timer_start(timer, delay_ms);
}

void timer_unref(struct timer *timer) {
    uv_unref((uv_handle_t *)&timer->handle);
}

void timer_stop(struct timer *timer) {
    uv_timer_stop(&timer->handle);
}

void timer_free(struct timer *timer) {
    if (timer)
        uv_close((uv_handle_t *)&timer->handle, free_handle);
}

struct listener {
    uv_poll_t poll;
    int fd;
    struct timer *retry;
    void (*on_accept)(void *user, int fd);
    void *user;
};

static void on_listener_readable(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    struct listener *listener = (struct listener *)poll;
    for (int i = 0; i < ACCEPTS_AT_ONCE && listener->fd >= 0; i++) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            listener->on_accept(listener->user, fd);
            continue;
        }
        if (errno != EAGAIN) { /* out of descriptors: polling on would spin */
            uv_poll_stop(poll);
            timer_start(listener->retry, ACCEPT_RETRY_MS);
        }
        return;
    }
}

static void listen_again(void *user) {
    struct listener *listener = user;
    uv_poll_start(&listener->poll, UV_READABLE, on_listener_readable);
}

struct listener *listener_new(uv_loop_t *loop, int fd, void (*on_accept)(void *user, int fd),
                              void *user) {
    struct listener *listener = memory_new(sizeof *listener);
    if (uv_poll_init(loop, &listener->poll, fd) < 0)
        abort(); /* only for what is no socket */
    listener->fd = fd;
    listener->retry = timer_new(loop, listen_again, listener);
    listener->on_accept = on_accept;
    listener->user = user;
    listen_again(listener);
    return listener;
}

void listener_free(struct listener *listener) {
    if (!listener)
        return;
    timer_free(listener->retry);
    uv_close((uv_handle_t *)&listener->poll, free_handle);
    drop_fd(&listener->fd);
}

struct serial {
    uv_loop_t *loop;
    STAILQ_HEAD(, job) queue; /* the first is running */
};

struct job {
    uv_work_t request;
    STAILQ_ENTRY(job) link;
    struct serial *serial;
    bool (*work)(void *user, struct error *err);
    void (*done)(void *user, const struct error *failure);
    void *user;
    bool ok;
    struct error err;
};

static void job_work(uv_work_t *request) {
    struct job *job = (struct job *)request;
    job->ok = job->work(job->user, &job->err);
}

static void on_job_done(uv_work_t *request, int status) {
    (void)status; /* jobs are never cancelled */
    struct job *job = (struct job *)request;
    struct serial *serial = job->serial;
    if (serial)
        STAILQ_REMOVE_HEAD(&serial->queue, link);
    if (serial && !STAILQ_EMPTY(&serial->queue))
        uv_queue_work(serial->loop, &STAILQ_FIRST(&serial->queue)->request, job_work, on_job_done);
    job->done(job->user, job->ok ? NULL : &job->err);
    free(job);
}

void job_run(uv_loop_t *loop, bool (*work)(void *user, struct error *err),
             void (*done)(void *user, const struct error *failure), void *user) {
    struct job *job = memory_new(sizeof *job);
    *job = (struct job){.work = work, .done = done, .user = user};
    uv_queue_work(loop, &job->request, job_work, on_job_done);
}

struct serial *serial_new(uv_loop_t *loop) {
    struct serial *serial = memory_new(sizeof *serial);
    serial->loop = loop;
    STAILQ_INIT(&serial->queue);
    return serial;
}

void serial_run(struct serial *serial, bool (*work)(void *user, struct error *err),
                void (*done)(void *user, const struct error *failure), void *user) {
    struct job *job = memory_new(sizeof *job);
    *job = (struct job){.serial = serial, .work = work, .done = done, .user = user};
    if (STAILQ_EMPTY(&serial->queue))
        uv_queue_work(serial->loop, &job->request, job_work, on_job_done);
    STAILQ_INSERT_TAIL(&serial->queue, job, link);
}

void serial_free(struct serial *serial) {
    free(serial);
}
