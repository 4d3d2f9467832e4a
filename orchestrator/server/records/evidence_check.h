/* Has a confined child check evidence in the data folder, so that the server parses none of it. */
#pragma once
#include "base/os/callback.h"

/* Runs `vitrine-evidence VERB` on `order`, which it takes. The result is the child's report. */
void evidence_check_run(uv_loop_t *loop, int data_fd, const char *verb, json_t *order,
                        result_fn *on_report, void *user);
