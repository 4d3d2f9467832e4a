/* The callbacks by which work that takes time reports its outcome. Each fires once, on the event
 * loop, and never from inside the call that it was given to. Its arguments are borrowed. */
#pragma once
#include "base/json.h"

#include <uv.h>

/* `failure` is NULL if the work succeeded. Otherwise `result` is NULL. */
typedef void done_fn(void *user, const struct error *failure);
typedef void result_fn(void *user, json_t *result, const struct error *failure);

/* For an outcome that is known at once: these fire the callback on the loop's next turn. They copy
 * `failure`, and the second takes `result`. */
void callback_done(uv_loop_t *loop, done_fn *on_done, void *user, const struct error *failure);
void callback_result(uv_loop_t *loop, result_fn *on_result, void *user, json_t *result,
                     const struct error *failure);
