#include "orchestrator/server/sessions/hosts.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "identity/policy/extension_rules.h"
#include "orchestrator/sandbox/cgroup.h"
#include "orchestrator/sandbox/programs.h"
#include "orchestrator/server/access/extension_store.h"
#include "orchestrator/server/api/cdp/connect.h"
#include "orchestrator/server/sessions/cgroups.h"
#include "orchestrator/server/sessions/launching.h"
#include "orchestrator/server/sessions/profiles.h"
#include "orchestrator/session/session.h"
#include "recorder/evidence/bag.h"

#include <sys/un.h>

/* Through the descriptor, since the data folder's own path may be too long for a socket. */
static struct sockaddr_un socket_address(const struct server *server, const char *id) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s.sock",
             server->data.live_fd, id);
    return address;
}

int hosts_dial(const struct server *server, const char *id, struct error *err) {
    struct sockaddr_un address = socket_address(server, id);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return take_fd(&fd);
    error_set(err, ERR_UNAVAILABLE, "cannot reach the session's host: %m");
    return -1;
}

static void on_note(void *user, const char *type, json_t *note) {
    struct host_link *link = user;
    link->events->on_note(link->user, type, note);
}

static void on_end(void *user) {
    struct host_link *link = user;
    link->channel = NULL;
    link->events->on_gone(link->user);
}

struct host_link *hosts_rejoin(struct server *server, const char *id) {
    static const struct channel_events events = {on_note, NULL, NULL, on_end};
    struct host_link *link = memory_new(sizeof *link);
    link->server = server;
    TEXT_SET(link->id, id);
    struct error err;
    int fd = hosts_dial(server, id, &err);
    if (fd >= 0)
        link->channel = channel_new(server->loop, fd, &events, link);
    channel_send_note(link->channel, json_pack("{ss}", "type", "control"));
    return link;
}

/* Takes `fd`. The host and the sealer give up root, so what they write has to be theirs. */
static bool hand_over(const struct server *server, int fd, struct error *err) {
    AUTO_FD int owned = fd;
    uid_t uid = (uid_t)json_int_or(server->settings, "sandboxUid", 0);
    return owned >= 0 &&
           (geteuid() != 0 || fchown(owned, uid, uid) == 0 ||
            error_set(err, ERR_SYSTEM, "cannot give a session's folder to its user: %m"));
}

static int make_folder(const struct server *server, const char *id, struct error *err) {
    AUTO_FD int folder = file_make_folder(server->data.live_fd, id, err);
    bool ok = folder >= 0 && hand_over(server, file_make_folder(folder, BAG_DATA, err), err) &&
              hand_over(server, file_open(folder, BAG_ACTIONS, O_WRONLY | O_CREAT, err), err) &&
              hand_over(server, file_open(folder, BAG_VIDEO, O_WRONLY | O_CREAT, err), err) &&
              hand_over(server, fcntl(folder, F_DUPFD_CLOEXEC, 0), err);
    return ok ? take_fd(&folder) : -1;
}

#define FIRST_PACKAGE_FD 5

struct descriptors {
    int fds[FIRST_PACKAGE_FD + EXTENSION_MAX_COUNT + 1];
    size_t count;
};

static void close_packages(struct descriptors *given) {
    for (size_t i = FIRST_PACKAGE_FD; i < given->count; i++)
        drop_fd(&given->fds[i]);
}

/* As descriptors, since the host may not enter the data folder. */
static bool add_extensions(const struct server *server, const char *id, json_t *plan,
                           struct descriptors *given, struct error *err) {
    size_t index;
    json_t *extension;
    json_array_foreach (json_object_get(plan, "extensions"), index, extension) {
        if (index == EXTENSION_MAX_COUNT)
            return error_set(err, ERR_CONFLICT, "the identity has too many extensions; remove one");
        json_put(extension, "descriptor", json_integer((json_int_t)given->count));
        if ((given->fds[given->count++] = extension_store_open(server, extension, err)) < 0)
            return false;
        AUTO_FREE char *token = connect_token(server, id);
        if (json_bool_or(extension, "drive", false))
            json_put(plan, "connectToken", json_string(token));
    }
    return true;
}

static bool add_cgroup(const struct server *server, const char *id, json_t *plan,
                       struct descriptors *given, struct error *err) {
    if (server->cgroup_fd < 0)
        return true;
    json_put(plan, "memoryEvents", json_integer((json_int_t)given->count));
    return (given->fds[given->count++] = cgroup_make(server->cgroup_fd, id, err)) >= 0;
}

static bool spawn(const struct server *server, const char *id, json_t *plan, struct error *err) {
    AUTO_FD int folder = make_folder(server, id, err);
    if (folder < 0 || !profiles_hand_over_site(server, plan, folder, err))
        return false;
    struct sockaddr_un address = socket_address(server, id);
    AUTO_FD int listening = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listening < 0 || bind(listening, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listening, SOMAXCONN) < 0)
        return error_set(err, ERR_SYSTEM, "cannot make a socket in the data folder: %m");
    __attribute__((cleanup(close_packages))) struct descriptors given = {
        {[SESSION_FOLDER_FD] = folder, [SESSION_SOCKET_FD] = listening}, FIRST_PACKAGE_FD};
    return add_extensions(server, id, plan, &given, err) &&
           add_cgroup(server, id, plan, &given, err) &&
           launching_start(server->launching, id, json_bool_or(plan, "video", true),
                           given.fds + SESSION_FOLDER_FD, given.count - SESSION_FOLDER_FD, err);
}

struct host_link *hosts_start(struct server *server, const json_t *launch_settings,
                              struct error *err) {
    json_auto_t *plan = programs_plan_launch(server->settings, launch_settings, err);
    if (!plan)
        return NULL;
    char id[SESSION_ID_SIZE];
    int len = snprintf(id, sizeof id, "%s-", json_text_at(server->settings, "node"));
    crypto_random_hex(id + len, 20);
    struct digest stamp = programs_stamp(server->settings, json_text_at(plan, "engine"));
    struct host_link *link = spawn(server, id, plan, err) ? hosts_rejoin(server, id) : NULL;
    if (link && link->channel) {
        link->stamp = stamp;
        channel_send_note(link->channel, json_pack("{ss sO}", "type", "launch", "plan", plan));
        return link;
    }
    if (link)
        error_set(err, ERR_UNAVAILABLE, "the session host did not start; see the server's log");
    else
        cgroups_remove(server, id);
    hosts_free(link);
    hosts_remove_files(server, id);
    return NULL;
}

void hosts_free(struct host_link *link) {
    if (!link)
        return;
    channel_close(link->channel);
    cgroups_remove(link->server, link->id);
    free(link);
}

void hosts_remove_files(const struct server *server, const char *id) {
    struct error err;
    unlink(socket_address(server, id).sun_path);
    if (!file_remove_tree(server->data.live_fd, id, &err))
        log_error("%s", err.message);
}
