/* Timers, listeners and background work for libuv, each safe to free from its own callback.
 * Thread: every call and callback is on the event loop, except a job's `work`. */
#pragma once
#include "base/error.h"

#include <uv.h>

struct timer;
struct timer *timer_new(uv_loop_t *loop, void (*on_time)(void *user), void *user);
void timer_start(struct timer *timer, int64_t delay_ms); /* fires once; replaces an earlier start */
void timer_ensure(struct timer *timer, int64_t delay_ms); /* leaves a running timer as it is */
void timer_unref(struct timer *timer);                    /* it no longer keeps the loop running */
void timer_stop(struct timer *timer);
void timer_free(struct timer *timer); /* accepts NULL */

struct listener;
/* Takes the listening socket `fd`. `on_accept` takes each new non-blocking socket. */
struct listener *listener_new(uv_loop_t *loop, int fd, void (*on_accept)(void *user, int fd),
                              void *user);
void listener_free(struct listener *listener); /* accepts NULL */

/* Runs `work` on a pool thread, then `done` on the loop. `failure` is NULL if `work` succeeded. */
void job_run(uv_loop_t *loop, bool (*work)(void *user, struct error *err),
             void (*done)(void *user, const struct error *failure), void *user);

/* Jobs that run one at a time, in the order of asking. */
struct serial;
struct serial *serial_new(uv_loop_t *loop);
void serial_run(struct serial *serial, bool (*work)(void *user, struct error *err),
                void (*done)(void *user, const struct error *failure), void *user);
void serial_free(struct serial *serial); /* once no job is left */
