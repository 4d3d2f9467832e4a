/* Jobs on threads of their own, for work that can wait long on the network. On libuv's few threads
 * it would hold up the catalog and the disk. Jobs start in the order of asking, so with one thread
 * they run one at a time. They last as long as the process. Thread: as job_run. */
#pragma once
#include "base/os/loop.h"

struct workers;
struct workers *workers_new(uv_loop_t *loop, int threads);
void workers_run(struct workers *workers, bool (*work)(void *user, struct error *err),
                 void (*done)(void *user, const struct error *failure), void *user);
size_t workers_pending(const struct workers *workers); /* jobs whose `done` is still to come */
