#include "orchestrator/server/hosts/hosts.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/server/access/session_token.h"
#include "orchestrator/server/hosts/host_starter.h"
#include "orchestrator/server/profiles/checkout.h"
#include "orchestrator/wire/descriptors.h"
#include "orchestrator/wire/messages.h"
#include "recorder/evidence/bag.h"

#define ID_RANDOM_DIGITS 20

struct hosts {
    uv_loop_t *loop;
    const struct settings *settings;
    const struct data_folder *data;
    const struct cgroups *cgroups;
    const struct identities *identities;
    const struct profiles *profiles;
    struct host_starter *starter;
};

/* What the host inherits, by the numbers that the descriptors will have there: the session's
 * folder, the socket, the extensions' packages and the cgroup's memory events. */
struct descriptors {
    int fds[SESSION_SOCKET_FD + 1 + EXTENSION_MAX_COUNT + 1];
    int end;
};

static void descriptors_close(struct descriptors *given) {
    for (int i = SESSION_FOLDER_FD; i < given->end; i++)
        drop_fd(&given->fds[i]);
}

/* Takes `fd`, and fails if it is -1. */
static bool descriptors_add(struct descriptors *given, int fd) {
    given->fds[given->end++] = fd;
    return fd >= 0;
}

/* Takes `fd`. The host and the sealer give up root, so what they write has to be theirs. */
static bool give_to_sandbox_user(const struct hosts *hosts, int fd, struct error *err) {
    AUTO_FD int owned = fd;
    uid_t uid = hosts->settings->sandbox.uid;
    if (owned < 0)
        return false;
    if (geteuid() == 0 && fchown(owned, uid, uid) < 0)
        return error_set(err, ERR_SYSTEM, "cannot give a session's folder to its user: %m");
    return true;
}

static int make_folder(const struct hosts *hosts, const char *id, struct error *err) {
    static const char *const files[] = {BAG_ACTIONS, BAG_VIDEO};
    AUTO_FD int folder = file_make_folder(hosts->data->live_fd, id, err);
    if (folder < 0 || !give_to_sandbox_user(hosts, file_make_folder(folder, BAG_DATA, err), err))
        return -1;
    for (size_t i = 0; i < COUNT(files); i++)
        if (!give_to_sandbox_user(hosts, file_open(folder, files[i], O_WRONLY | O_CREAT, err), err))
            return -1;
    if (!give_to_sandbox_user(hosts, file_open(folder, ".", O_RDONLY | O_DIRECTORY, err), err))
        return -1;
    return take_fd(&folder);
}

/* The packages go as descriptors, because the host may not enter the data folder. */
static bool add_extensions(const struct hosts *hosts, const char *id, struct launch_plan *plan,
                           struct descriptors *given, struct error *err) {
    for (size_t i = 0; i < plan->settings.extension_count; i++) {
        struct launch_extension *extension = &plan->settings.extensions[i];
        extension->descriptor = given->end;
        if (!descriptors_add(given, identities_open_package(hosts->identities, extension, err)))
            return false;
        if (extension->drive) {
            AUTO_FREE char *token = session_token_make(hosts->data, id);
            TEXT_SET(plan->connect_token, token);
        }
    }
    return true;
}

static bool add_cgroup(const struct hosts *hosts, const char *id, struct launch_plan *plan,
                       struct descriptors *given, struct error *err) {
    int events_fd;
    if (!cgroups_make(hosts->cgroups, id, &events_fd, err))
        return false;
    if (events_fd < 0)
        return true;
    plan->memory_events_fd = given->end;
    return descriptors_add(given, events_fd);
}

static bool spawn(const struct hosts *hosts, const char *id, struct launch_plan *plan,
                  struct error *err) {
    __attribute__((cleanup(descriptors_close))) struct descriptors given = {.end =
                                                                                SESSION_FOLDER_FD};
    if (!descriptors_add(&given, make_folder(hosts, id, err)))
        return false;
    if (plan->settings.has_profile &&
        !checkout_hand_over_site(hosts->profiles, &plan->settings.profile,
                                 given.fds[SESSION_FOLDER_FD], err))
        return false;
    if (!descriptors_add(&given, host_link_listen(hosts->data->live_fd, id, err)))
        return false;
    if (!add_extensions(hosts, id, plan, &given, err) || !add_cgroup(hosts, id, plan, &given, err))
        return false;
    return host_starter_start(hosts->starter, id, plan->settings.video,
                              given.fds + SESSION_FOLDER_FD,
                              (size_t)(given.end - SESSION_FOLDER_FD), err);
}

static struct host_link *spawn_and_join(const struct hosts *hosts, const char *id,
                                        struct launch_plan *plan, struct error *err) {
    if (!spawn(hosts, id, plan, err))
        return NULL;
    struct host_link *link = hosts_rejoin(hosts, id);
    if (link->channel)
        return link;
    host_link_free(link);
    error_set(err, ERR_UNAVAILABLE, "the session host did not start; see the server's log");
    return NULL;
}

struct host_link *hosts_start(struct hosts *hosts, const struct launch_settings *launch,
                              struct error *err) {
    const struct sandbox_settings *sandbox = &hosts->settings->sandbox;
    AUTO_LAUNCH_PLAN struct launch_plan plan = {0};
    if (!programs_plan(sandbox, launch, &plan, err))
        return NULL;
    char id[SESSION_ID_SIZE];
    int len = snprintf(id, sizeof id, "%s-", hosts->settings->node);
    crypto_random_hex(id + len, ID_RANDOM_DIGITS);
    struct digest stamp = programs_stamp(sandbox, launch->engine);
    struct host_link *link = spawn_and_join(hosts, id, &plan, err);
    if (!link) {
        cgroups_remove(hosts->cgroups, id);
        hosts_remove_files(hosts, id);
        return NULL;
    }
    link->stamp = stamp;
    host_link_send(
        link, json_pack("{ss so}", "type", MESSAGE_LAUNCH, "plan", launch_plan_to_json(&plan)));
    return link;
}

struct host_link *hosts_rejoin(const struct hosts *hosts, const char *id) {
    return host_link_open(hosts->loop, hosts->data->live_fd, id);
}

void hosts_release(const struct hosts *hosts, struct host_link *link) {
    cgroups_remove(hosts->cgroups, link->id);
    host_link_free(link);
}

void hosts_remove_files(const struct hosts *hosts, const char *id) {
    struct error err;
    host_link_remove_socket(hosts->data->live_fd, id);
    if (!file_remove_tree(hosts->data->live_fd, id, &err))
        log_error("%s", err.message);
}

struct hosts *hosts_new(uv_loop_t *loop, const struct settings *settings,
                        const struct data_folder *data, const struct cgroups *cgroups,
                        const struct identities *identities, const struct profiles *profiles) {
    struct hosts *hosts = memory_new(sizeof *hosts);
    *hosts = (struct hosts){
        loop, settings, data, cgroups, identities, profiles, host_starter_new(loop, cgroups)};
    return hosts;
}
