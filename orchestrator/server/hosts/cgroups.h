/* The server's part in a session's limits. Without a delegated cgroup it has none, and each call
 * succeeds. Thread: the event loop. */
#pragma once
#include "identity/policy/limits.h"
#include "orchestrator/data/data_folder.h"
#include "orchestrator/server/hosts/swap_out.h"

#include <uv.h>

struct cgroups;

/* Call it before any child starts. `named` is the setting `cgroup`; if that is given, the server
 * must get it. Writes what is in force to the data folder, for `vitrine doctor`. */
struct cgroups *cgroups_new(uv_loop_t *loop, const struct data_folder *data, const char *named,
                            struct error *err);
void cgroups_clear_leftovers(const struct cgroups *cgroups); /* once sessions are recovered */

/* Sets `memory_events_fd` to a descriptor for the host, or to -1 if there is no cgroup. */
bool cgroups_make(const struct cgroups *cgroups, const char *id, int *memory_events_fd,
                  struct error *err);
bool cgroups_add(const struct cgroups *cgroups, const char *id, pid_t pid, struct error *err);
bool cgroups_limit(const struct cgroups *cgroups, const char *id, const struct limits *limits,
                   struct error *err);
bool cgroups_ran_out_of_memory(const struct cgroups *cgroups, const char *id);
bool cgroups_ran_out_of_tasks(const struct cgroups *cgroups, const char *id);
struct swap_out *cgroups_swap_out(const struct cgroups *cgroups, const char *id); /* may be NULL */
void cgroups_remove(const struct cgroups *cgroups, const char *id); /* as soon as it is empty */
