#include "orchestrator/server/hosts/host_starter.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/fd_message.h"
#include "base/os/process.h"
#include "base/os/stream.h"
#include "base/text.h"
#include "recorder/video/launcher.h"

#include <fcntl.h>

/* A lone host is ready sooner without the launcher, because its recorder loads while its browser
 * starts. So the launcher is started only for a host that follows another within this time. */
#define WORTH_A_LAUNCHER_MS 10000
#define ANSWER_MS 3000

struct host_starter {
    uv_loop_t *loop;
    const struct cgroups *cgroups;
    struct process *launcher; /* NULL while there is none */
    int socket_fd;
    int64_t busy_until_steady_ms;
};

struct launch {
    struct host_starter *starter;
    struct launcher_order order;
    struct fd_message message; /* the order, with the host's descriptors */
    struct stream *child;      /* to the launcher's child that is to become the host */
    struct timer *deadline;
};

static void launch_free(struct launch *launch) {
    for (size_t i = 0; i < launch->message.fd_count; i++)
        drop_fd(&launch->message.fds[i]);
    stream_close(launch->child);
    timer_free(launch->deadline);
    free(launch);
}

static bool enter_cgroup(const struct launch *launch, pid_t pid, struct error *err) {
    return cgroups_add(launch->starter->cgroups, launch->order.argument, pid, err);
}

/* A host waits for the end of its standard input, so all that it starts is in the cgroup. */
static bool start_directly(const struct launch *launch, struct error *err) {
    AUTO_FD int hold = -1, input = -1;
    if (!process_socket_pair(&hold, &input, err))
        return false;
    const char *argv[] = {launch->order.program, launch->order.argument, NULL};
    int fds[LAUNCHER_FIRST_FD + FD_MESSAGE_MAX_FDS] = {input, -1, STDERR_FILENO};
    memcpy(fds + LAUNCHER_FIRST_FD, launch->message.fds, sizeof launch->message.fds);
    struct process_spec spec = {.argv = argv,
                                .fds = fds,
                                .fd_count = LAUNCHER_FIRST_FD + launch->message.fd_count,
                                .detached = true};
    struct process *host = process_start(launch->starter->loop, &spec, err);
    if (host && enter_cgroup(launch, process_id(host), err))
        return true;
    process_kill(host);
    return false;
}

/* A child of the launcher that has had no order leaves when its stream closes. */
static void do_without_launcher(struct launch *launch) {
    struct error err;
    if (!start_directly(launch, &err))
        log_error("%s", err.message);
    launch_free(launch);
}

static void on_child_gone(void *user, bool failed) {
    (void)failed;
    do_without_launcher(user);
}

static void on_launcher_stalled(void *user) {
    struct launch *launch = user;
    log_error("the launcher did not answer in time, and is replaced");
    process_kill(launch->starter->launcher);
    do_without_launcher(launch);
}

static void on_child_pid(void *user, struct span data) {
    struct launch *launch = user;
    struct error err;
    pid_t pid = 0;
    if (data.len == sizeof pid)
        memcpy(&pid, data.data, sizeof pid);
    if (pid > 0 && enter_cgroup(launch, pid, &err) &&
        fd_message_send(stream_fd(launch->child), &launch->message, &err))
        launch_free(launch);
    else
        do_without_launcher(launch);
}

static void on_launcher_exit(void *user, int status) {
    struct host_starter *starter = user;
    if (status == 0) /* it went unused, so the next host is a lone one */
        starter->busy_until_steady_ms = 0;
    starter->launcher = NULL;
    drop_fd(&starter->socket_fd);
}

static bool start_launcher(struct host_starter *starter, struct error *err) {
    AUTO_FD int ours = -1, theirs = -1;
    if (!process_socket_pair(&ours, &theirs, err))
        return false;
    const char *argv[] = {"vitrine-recorder", LAUNCHER_ARGUMENT, NULL};
    int fds[] = {-1, -1, STDERR_FILENO, [LAUNCHER_SOCKET_FD] = theirs};
    struct process_spec spec = {argv, fds, COUNT(fds), true, on_launcher_exit, starter};
    starter->launcher = process_start(starter->loop, &spec, err);
    if (starter->launcher)
        starter->socket_fd = take_fd(&ours);
    return starter->launcher != NULL;
}

/* A failure goes unreported here. If its cause matters, the direct start meets it and names it. */
static bool ask_launcher(struct launch *launch) {
    static const struct stream_events events = {on_child_pid, NULL, on_child_gone, NULL};
    struct host_starter *starter = launch->starter;
    bool is_lone = clock_steady_ms() >= starter->busy_until_steady_ms;
    starter->busy_until_steady_ms = clock_steady_ms() + WORTH_A_LAUNCHER_MS;
    struct error err;
    if (!starter->launcher && (is_lone || !start_launcher(starter, &err)))
        return false;
    AUTO_FD int ours = -1, theirs = -1;
    if (!process_socket_pair(&ours, &theirs, &err))
        return false;
    struct fd_message request = {&(char){0}, 1, {theirs}, 1};
    if (!fd_message_send(starter->socket_fd, &request, &err))
        return false;
    launch->child = stream_new(starter->loop, take_fd(&ours), &events, launch);
    launch->deadline = timer_new(starter->loop, on_launcher_stalled, launch);
    timer_start(launch->deadline, ANSWER_MS);
    return true;
}

static bool copy_descriptors(struct fd_message *message, const int *fds, size_t count,
                             struct error *err) {
    for (size_t i = 0; i < count; i++) {
        int copy = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
        if (copy < 0)
            return error_set(err, ERR_SYSTEM, "cannot start a session host: %m");
        message->fds[message->fd_count++] = copy;
    }
    return true;
}

bool host_starter_start(struct host_starter *starter, const char *id, bool records_video,
                        const int *fds, size_t fd_count, struct error *err) {
    struct path program;
    if (!process_find_helper("vitrine-host", &program, err))
        return false;
    struct launch *launch = memory_new(sizeof *launch);
    launch->starter = starter;
    TEXT_SET(launch->order.program, program.text);
    TEXT_SET(launch->order.argument, id);
    launch->message = (struct fd_message){.record = &launch->order, .size = sizeof launch->order};
    bool ok = copy_descriptors(&launch->message, fds, fd_count, err);
    if (ok && records_video && ask_launcher(launch))
        return true;
    ok = ok && start_directly(launch, err);
    launch_free(launch);
    return ok;
}

struct host_starter *host_starter_new(uv_loop_t *loop, const struct cgroups *cgroups) {
    struct host_starter *starter = memory_new(sizeof *starter);
    *starter = (struct host_starter){.loop = loop, .cgroups = cgroups, .socket_fd = -1};
    return starter;
}
