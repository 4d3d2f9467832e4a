#include "orchestrator/server/sessions/launching.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/fd_message.h"
#include "base/os/process.h"
#include "base/os/stream.h"
#include "base/text.h"
#include "orchestrator/sandbox/cgroup.h"
#include "recorder/video/launcher.h"

#include <fcntl.h>

/* A lone host is ready sooner by itself, since its recorder loads while its browser starts. */
#define WORTH_A_LAUNCHER_MS 10000
#define ANSWER_MS 3000

struct launching {
    struct server *server;
    struct process *launcher; /* NULL while there is none */
    int socket_fd;
    int64_t busy_until_steady_ms;
};

struct launch {
    struct launching *launching;
    struct launcher_order order;
    struct fd_message parcel;
    struct stream *link;
    struct timer *patience;
};

static void launch_free(struct launch *launch) {
    for (size_t i = 0; i < launch->parcel.fd_count; i++)
        drop_fd(&launch->parcel.fds[i]);
    stream_close(launch->link);
    timer_free(launch->patience);
    free(launch);
}

static bool enter_cgroup(const struct launch *launch, pid_t pid, struct error *err) {
    int root_fd = launch->launching->server->cgroup_fd;
    return root_fd < 0 || cgroup_add(root_fd, launch->order.argument, pid, err);
}

/* A host waits for the end of its standard input, so all that it starts is in the cgroup. */
static bool start_directly(const struct launch *launch, struct error *err) {
    AUTO_FD int hold = -1, input = -1;
    if (!process_socket_pair(&hold, &input, err))
        return false;
    const char *argv[] = {launch->order.program, launch->order.argument, NULL};
    int fds[LAUNCHER_FIRST_FD + FD_MESSAGE_MAX_FDS] = {input, -1, STDERR_FILENO};
    memcpy(fds + LAUNCHER_FIRST_FD, launch->parcel.fds, sizeof launch->parcel.fds);
    struct process_spec spec = {.argv = argv,
                                .fds = fds,
                                .fd_count = LAUNCHER_FIRST_FD + launch->parcel.fd_count,
                                .detached = true};
    struct process *host = process_start(launch->launching->server->loop, &spec, err);
    if (host && enter_cgroup(launch, process_id(host), err))
        return true;
    process_kill(host);
    return false;
}

/* A child of the launcher that has had no order leaves when its link closes. */
static void do_without_launcher(void *user, bool failed) {
    (void)failed;
    struct error err;
    if (!start_directly(user, &err))
        log_error("%s", err.message);
    launch_free(user);
}

static void launcher_stalled(void *user) {
    struct launch *launch = user;
    log_error("the launcher did not answer in time, and is replaced");
    process_kill(launch->launching->launcher);
    do_without_launcher(launch, true);
}

static void child_answered(void *user, struct span data) {
    struct launch *launch = user;
    struct error err;
    pid_t pid = 0;
    if (data.len == sizeof pid)
        memcpy(&pid, data.data, sizeof pid);
    if (pid > 0 && enter_cgroup(launch, pid, &err) &&
        fd_message_send(stream_fd(launch->link), &launch->parcel, &err))
        launch_free(launch);
    else
        do_without_launcher(launch, true);
}

static void launcher_left(void *user, int status) {
    struct launching *launching = user;
    if (status == 0) /* it went unused, so the next host is a lone one */
        launching->busy_until_steady_ms = 0;
    launching->launcher = NULL;
    drop_fd(&launching->socket_fd);
}

static bool start_launcher(struct launching *launching, struct error *err) {
    struct path program;
    AUTO_FD int ours = -1, theirs = -1;
    if (!process_find_helper("vitrine-recorder", &program, err) ||
        !process_socket_pair(&ours, &theirs, err))
        return false;
    const char *argv[] = {program.text, LAUNCHER_ARGUMENT, NULL};
    int fds[] = {-1, -1, STDERR_FILENO, [LAUNCHER_SOCKET_FD] = theirs};
    struct process_spec spec = {argv, fds, COUNT(fds), true, launcher_left, launching};
    launching->launcher = process_start(launching->server->loop, &spec, err);
    if (launching->launcher)
        launching->socket_fd = take_fd(&ours);
    return launching->launcher != NULL;
}

static bool ask_launcher(struct launch *launch) {
    static const struct stream_events events = {child_answered, NULL, do_without_launcher, NULL};
    struct launching *launching = launch->launching;
    bool is_lone = clock_steady_ms() >= launching->busy_until_steady_ms;
    launching->busy_until_steady_ms = clock_steady_ms() + WORTH_A_LAUNCHER_MS;
    struct error err; /* the direct start meets the same cause, if it matters, and names it */
    AUTO_FD int ours = -1, theirs = -1;
    if ((!launching->launcher && (is_lone || !start_launcher(launching, &err))) ||
        !process_socket_pair(&ours, &theirs, &err) ||
        !fd_message_send(launching->socket_fd, &(struct fd_message){&(char){0}, 1, {theirs}, 1},
                         &err))
        return false;
    launch->link = stream_new(launching->server->loop, take_fd(&ours), &events, launch);
    launch->patience = timer_new(launching->server->loop, launcher_stalled, launch);
    timer_start(launch->patience, ANSWER_MS);
    return true;
}

bool launching_start(struct launching *launching, const char *id, bool records, const int *fds,
                     size_t fd_count, struct error *err) {
    struct path program;
    if (!process_find_helper("vitrine-host", &program, err))
        return false;
    struct launch *launch = memory_new(sizeof *launch);
    launch->launching = launching;
    TEXT_SET(launch->order.program, program.text);
    TEXT_SET(launch->order.argument, id);
    launch->parcel = (struct fd_message){.record = &launch->order, .size = sizeof launch->order};
    bool ok = true;
    for (size_t i = 0; ok && i < fd_count; i++) {
        launch->parcel.fds[launch->parcel.fd_count++] = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
        ok = launch->parcel.fds[i] >= 0 ||
             error_set(err, ERR_SYSTEM, "cannot start a session host: %m");
    }
    if (ok && records && ask_launcher(launch))
        return true;
    ok = ok && start_directly(launch, err);
    launch_free(launch);
    return ok;
}

struct launching *launching_new(struct server *server) {
    struct launching *launching = memory_new(sizeof *launching);
    *launching = (struct launching){.server = server, .socket_fd = -1};
    return launching;
}
