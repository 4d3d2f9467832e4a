/* Moves the memory of a frozen session to swap, through its cgroup. A session may use no swap at
 * other times, so that its limit stays a limit. Thread: the event loop. */
#pragma once
#include "base/os/loop.h"

struct swap_out;

/* Takes `cgroup_fd`. Returns NULL if that is -1, or if the machine has no free swap. */
struct swap_out *swap_out_begin(struct serial *jobs, int cgroup_fd);
void swap_out_end(struct swap_out **swap_out); /* breaks off if it is not done; sets it to NULL */
