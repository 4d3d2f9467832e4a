/* Keeps a node from answering out of a catalog that lacks sessions. Thread: the event loop. */
#pragma once
#include "base/os/callback.h"

/* The catalog counts as behind until catalog_lag_clear. */
struct catalog_lag *catalog_lag_new(uv_loop_t *loop);
/* The catalog counts as whole until that time. */
void catalog_lag_clear(struct catalog_lag *lag, int64_t until_steady_ms);
/* The catalog is behind, and this is why. Keeps `reason`. */
void catalog_lag_declare(struct catalog_lag *lag, const char *reason);

bool catalog_lag_is_behind(const struct catalog_lag *lag); /* NULL is never behind */
/* For a catalog that is behind. Fails with ERR_UNAVAILABLE unless it soon catches up. */
void catalog_lag_await(struct catalog_lag *lag, done_fn *on_whole, void *user);
