/* Has the kernel say when one of some processes runs again, so that nobody polls them while they
 * sleep. It takes the signal SIGVTALRM, so a program has at most one. Thread: the event loop. */
#pragma once
#include "base/os/footprint.h"
#include "base/os/loop.h"

#include <stdbool.h>

struct wakeup_watch;
struct wakeup_watch *wakeup_watch_new(uv_loop_t *loop, void (*on_wakeup)(void *user), void *user);
void wakeup_watch_free(struct wakeup_watch *watch);

/* `on_wakeup` fires once, when any process of `tree` has run for `cpu_ms` more. False if the tree
 * is too large or has changed, or the kernel has no timer to spare; then nothing is armed. */
bool wakeup_watch_arm(struct wakeup_watch *watch, const struct footprint *tree, int cpu_ms);
void wakeup_watch_disarm(struct wakeup_watch *watch);
