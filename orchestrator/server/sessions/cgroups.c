#include "orchestrator/server/sessions/cgroups.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "identity/policy/limits.h"
#include "orchestrator/sandbox/cgroup.h"
#include "orchestrator/server/sessions/hosts.h"

#define REMOVAL_RETRY_MS 250
#define REMOVAL_TRIES 240

bool cgroups_start(struct server *server, struct error *err) {
    const char *named = json_text_at(server->settings, "cgroup");
    AUTO_FREE char *path = cgroup_choose(named, CGROUP_MOUNT, CGROUP_MEMBERSHIP, err);
    server->cgroup_fd = path ? cgroup_take(path, err) : -1;
    if (named && server->cgroup_fd < 0)
        return false;
    AUTO_FREE char *in_force = cgroup_describe(server->cgroup_fd < 0 ? NULL : path, err);
    struct error unwritten; /* a full disk must not keep the server from starting */
    if (!file_write(server->data.fd, DATA_SERVER_LIMITS, span_of(in_force), &unwritten))
        log_error("%s", unwritten.message);
    return true;
}

void cgroups_clear_leftovers(const struct server *server) {
    if (server->cgroup_fd >= 0)
        cgroup_remove_empty(server->cgroup_fd);
}

bool cgroups_limit(const struct server *server, const char *id, const json_t *policy,
                   struct error *err) {
    return server->cgroup_fd < 0 || cgroup_limit(server->cgroup_fd, id, policy, err);
}

json_t *cgroups_ending(const struct server *server, const char *id, const json_t *policy) {
    if (server->cgroup_fd < 0 || !cgroup_ran_out_of_memory(server->cgroup_fd, id))
        return NULL;
    AUTO_FREE char *message = limits_message(policy, LIMIT_MEMORY);
    return json_pack("{ss ss ss}", "status", "ERROR", "reason", limits_reason(LIMIT_MEMORY),
                     "message", message);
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

void cgroups_remove(const struct server *server, const char *id) {
    if (server->cgroup_fd < 0)
        return;
    struct removal *removal = memory_new(sizeof *removal);
    removal->root_fd = server->cgroup_fd;
    TEXT_SET(removal->id, id);
    removal->retry = timer_new(server->loop, try_removal, removal);
    try_removal(removal);
}
