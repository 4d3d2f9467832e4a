#include "orchestrator/server/hosts/cgroups.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "orchestrator/sandbox/cgroup.h"
#include "orchestrator/server/hosts/host_link.h"
#include "orchestrator/server/hosts/memory_guard.h"

#define REMOVAL_RETRY_MS 250
#define REMOVAL_TRIES 240

struct cgroups {
    uv_loop_t *loop;
    int root_fd; /* -1 if none is delegated */
    struct serial *swap_jobs;
};

struct cgroups *cgroups_new(uv_loop_t *loop, const struct data_folder *data, const char *named,
                            struct error *err) {
    memory_guard_start(loop);
    AUTO_FREE char *path = cgroup_choose(named, CGROUP_MOUNT, CGROUP_MEMBERSHIP, err);
    int root_fd = path ? cgroup_take(path, err) : -1;
    if (named && root_fd < 0)
        return NULL;
    AUTO_FREE char *in_force = cgroup_describe(root_fd < 0 ? NULL : path, err);
    struct error unwritten; /* a full disk must not keep the server from starting */
    if (!file_write(data->fd, DATA_SERVER_LIMITS, span_of(in_force), &unwritten))
        log_error("%s", unwritten.message);
    struct cgroups *cgroups = memory_new(sizeof *cgroups);
    *cgroups = (struct cgroups){loop, root_fd, serial_new(loop)};
    return cgroups;
}

void cgroups_clear_leftovers(const struct cgroups *cgroups) {
    if (cgroups->root_fd >= 0)
        cgroup_remove_empty(cgroups->root_fd);
}

bool cgroups_make(const struct cgroups *cgroups, const char *id, int *memory_events_fd,
                  struct error *err) {
    *memory_events_fd = -1;
    if (cgroups->root_fd < 0)
        return true;
    *memory_events_fd = cgroup_make(cgroups->root_fd, id, err);
    return *memory_events_fd >= 0;
}

bool cgroups_add(const struct cgroups *cgroups, const char *id, pid_t pid, struct error *err) {
    return cgroups->root_fd < 0 || cgroup_add(cgroups->root_fd, id, pid, err);
}

bool cgroups_limit(const struct cgroups *cgroups, const char *id, const struct limits *limits,
                   struct error *err) {
    return cgroups->root_fd < 0 || cgroup_limit(cgroups->root_fd, id, limits, err);
}

bool cgroups_ran_out_of_memory(const struct cgroups *cgroups, const char *id) {
    return cgroups->root_fd >= 0 && cgroup_ran_out_of_memory(cgroups->root_fd, id);
}

bool cgroups_ran_out_of_tasks(const struct cgroups *cgroups, const char *id) {
    return cgroup_ran_out_of_tasks(cgroups->root_fd, id);
}

struct swap_out *cgroups_swap_out(const struct cgroups *cgroups, const char *id) {
    return swap_out_begin(cgroups->swap_jobs, cgroup_open(cgroups->root_fd, id));
}

struct removal {
    int root_fd, tries;
    char id[SESSION_ID_SIZE];
    struct timer *retry;
};

static void try_removal(void *user) {
    struct removal *removal = user;
    bool removed = cgroup_remove(removal->root_fd, removal->id);
    if (!removed && ++removal->tries < REMOVAL_TRIES) {
        timer_start(removal->retry, REMOVAL_RETRY_MS);
        return;
    }
    if (!removed)
        log_error("the cgroup of %s is still in use; the next start tries again", removal->id);
    timer_free(removal->retry);
    free(removal);
}

void cgroups_remove(const struct cgroups *cgroups, const char *id) {
    if (cgroups->root_fd < 0)
        return;
    struct removal *removal = memory_new(sizeof *removal);
    removal->root_fd = cgroups->root_fd;
    TEXT_SET(removal->id, id);
    removal->retry = timer_new(cgroups->loop, try_removal, removal);
    try_removal(removal);
}
