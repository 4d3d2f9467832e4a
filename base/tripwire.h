/* Has the kernel say when one of some processes runs again, so that nobody polls them while they
 * sleep. It takes the signal SIGVTALRM, so a program has at most one. Thread: the event loop. */
#pragma once
#include "base/footprint.h"
#include "base/loop.h"

#include <stdbool.h>

struct tripwire;
struct tripwire *tripwire_new(uv_loop_t *loop, void (*on_tripped)(void *user), void *user);
void tripwire_free(struct tripwire *tripwire);

/* `on_tripped` fires once, when any process of `tree` has run for `cpu_ms` more. False if the tree
 * is too large or has changed, or the kernel has no timer to spare; then nothing is armed. */
bool tripwire_arm(struct tripwire *tripwire, const struct footprint *tree, int cpu_ms);
void tripwire_disarm(struct tripwire *tripwire);
