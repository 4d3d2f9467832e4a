/* Runs a program under the seccomp filter (orchestrator/sandbox/filter.h). The filter hands each
 * call that it refuses to the supervisor, which fails the call and reports it. It uses the C
 * library alone. */
#pragma once
#include <stdbool.h>

bool failed_to(const char *do_this); /* prints that, with errno, and returns false */

/* Takes `filter_fd`. The filter holds for the caller and all that it starts. Returns the
 * descriptor for supervisor_run, or -1. */
int supervisor_confine(int filter_fd);
/* The program inherits the descriptors below `kept_fds`. Collects every child that ends, and
 * returns the program's exit status, or 128 plus its signal. Process 1 also reads the host's
 * orders to freeze and to thaw from `reports_fd`. */
int supervisor_run(char *const *argv, int kept_fds, int refusals_fd, int reports_fd);
