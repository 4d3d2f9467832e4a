/* Starts the process of a session host: through the launcher (recorder/video/launcher.h) where that
 * pays, and directly otherwise, as also when the launcher dies or stalls. Thread: the event loop.
 */
#pragma once
#include "orchestrator/server/server.h"

struct launching *launching_new(struct server *server);

/* Borrows `fds`, which become the host's from 3 on. Before the host starts anything, it is in the
 * session's cgroup. A failure that comes later is logged, and looks like the host's death. */
bool launching_start(struct launching *launching, const char *id, bool records, const int *fds,
                     size_t fd_count, struct error *err);
