/* Keeps the kernel from killing the server and every session together. Kubernetes asks it to do
 * that when a container reaches its memory limit, and gives the container no way to say otherwise.
 * So just short of that limit, this kills the largest sandbox, as the kernel would do anywhere
 * else. */
#pragma once
#include "base/os/loop.h"

/* It lasts as long as the process, and does nothing where the kernel kills one process at a time.
 * Call it before the server moves to another cgroup. */
void memory_guard_start(uv_loop_t *loop);
