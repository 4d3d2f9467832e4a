/* Starts the process of a session host. It uses the launcher (recorder/video/launcher.h) when that
 * is faster, and starts the host directly otherwise, or when the launcher dies or stalls.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/server/hosts/cgroups.h"

struct host_starter;

struct host_starter *host_starter_new(uv_loop_t *loop, const struct cgroups *cgroups);

/* Borrows `fds`, which become the host's from 3 on. The host is in the session's cgroup before it
 * starts anything. A failure that comes later is logged, and looks like the host's death. */
bool host_starter_start(struct host_starter *starter, const char *id, bool records_video,
                        const int *fds, size_t fd_count, struct error *err);
