/* A cgroup v2 for each session, beneath one that was delegated to Vitrine:
 *   DELEGATED/vitrine-server   the server and its helpers, since only a leaf may hold processes
 *   DELEGATED/session-ID       a host, its recorder and its sandbox
 * `root_fd` is DELEGATED. Every call blocks briefly. */
#pragma once
#include "base/json.h"
#include "identity/policy/limits.h"

#include <sys/types.h>

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define CGROUP_MEMBERSHIP "/proc/self/cgroup"

/* The path of the cgroup to use, which the caller frees: `named` if it is given, else the caller's
 * own if systemd has marked it as delegated. Write access proves nothing, since root has it
 * everywhere. Changes nothing. */
char *cgroup_choose(const char *named, const char *mount, const char *membership,
                    struct error *err);
/* What is in force, in a sentence that the caller frees. `why_not` counts if `path` is NULL. */
char *cgroup_describe(const char *path, const struct error *why_not);
/* Moves the caller to its leaf, and turns the controllers on. Returns `root_fd`, or -1. */
int cgroup_take(const char *path, struct error *err);

/* Returns a descriptor for cgroup_read_memory, or -1. */
int cgroup_make(int root_fd, const char *id, struct error *err);
int cgroup_open(int root_fd, const char *id); /* the session's folder, or -1 */
bool cgroup_add(int root_fd, const char *id, pid_t pid, struct error *err);
bool cgroup_limit(int root_fd, const char *id, const struct limits *limits, struct error *err);
bool cgroup_remove(int root_fd, const char *id); /* false while a process is left in it */
void cgroup_remove_empty(int root_fd);           /* those that an earlier server left */

enum cgroup_memory {
    CGROUP_MEMORY_UNKNOWN, /* there is no cgroup, or its controller has been turned off */
    CGROUP_MEMORY_WITHIN,
    CGROUP_MEMORY_KILLED, /* the kernel has killed a process for this cgroup's own limit */
};

enum cgroup_memory cgroup_read_memory(int events_fd);
bool cgroup_ran_out_of_memory(int root_fd, const char *id);
bool cgroup_ran_out_of_tasks(int root_fd, const char *id); /* false if `root_fd` is -1 */

/* The cgroup that the caller was started in, or -1, which the calls below accept. */
int cgroup_open_own(const char *mount, const char *membership);
bool cgroup_is_killed_whole(int fd); /* when memory runs out, as a container of Kubernetes is */
int64_t cgroup_memory_limit(int fd); /* in bytes; 0 if there is none */
int64_t cgroup_memory_held(int fd);  /* in bytes, without caches that the kernel can drop */
/* Fails if the cgroup is killed whole, and has no limit by which the server could see that coming.
 */
bool cgroup_check_kills(int fd, struct error *err);
