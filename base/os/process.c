#include "base/os/process.h"

#include "base/memory.h"
#include "base/os/stream.h"
#include "base/text.h"

#include <grp.h>
#include <sodium.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define OUTPUT_LIMIT (16 * MIB)

bool process_prepare(void) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    umask(077);
    uv_disable_stdio_inheritance();
    if (sodium_init() >= 0)
        return true;
    fputs("vitrine: libsodium cannot start\n", stderr);
    return false;
}

static bool is_program(struct span folder, const char *name, struct path *out) {
    struct stat status;
    int len = snprintf(out->text, sizeof out->text, "%.*s/%s", (int)folder.len, folder.data, name);
    return len < (int)sizeof out->text && stat(out->text, &status) == 0 &&
           S_ISREG(status.st_mode) && access(out->text, X_OK) == 0;
}

bool process_find_helper(const char *name, struct path *out, struct error *err) {
    char self[PATH_MAX];
    ssize_t len = readlink("/proc/self/exe", self, sizeof self);
    const char *slash = len > 0 ? memrchr(self, '/', (size_t)len) : NULL;
    if (slash && is_program((struct span){self, (size_t)(slash - self)}, name, out))
        return true;
    return error_set(err, ERR_UNAVAILABLE,
                     "the program %s is missing; install Vitrine again, or run `make` and keep the "
                     "vitrine-* programs beside vitrine",
                     name);
}

bool process_find_on_path(const char *name, struct path *out) {
    const char *path = getenv("PATH");
    for (struct span rest = span_of(path ? path : "/usr/local/bin:/usr/bin"); rest.data;) {
        struct span folder = span_cut(&rest, ':');
        if (span_starts(folder, "/") && is_program(folder, name, out))
            return true;
    }
    return false;
}

bool process_drop_privileges(uid_t uid, struct error *err) {
    return process_drop_privileges_with(uid, 0, err);
}

bool process_drop_privileges_with(uid_t uid, gid_t group, struct error *err) {
    if (geteuid() == 0 && uid == 0)
        return error_set(err, ERR_UNAVAILABLE,
                         "found no unused user to leave root for; set sandboxUid to one that "
                         "exists in this namespace, or start Vitrine as an ordinary user");
    if (geteuid() == 0 && (setgroups(group != 0, &group) < 0 || setresgid(uid, uid, uid) < 0 ||
                           setresuid(uid, uid, uid) < 0))
        return error_set(err, ERR_UNAVAILABLE,
                         "cannot leave root for the user %u (%m); set sandboxUid to a user that "
                         "exists in this namespace, or start Vitrine as an ordinary user",
                         uid);
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_set(err, ERR_SYSTEM, "cannot give up privileges: %m");
    return true;
}

struct process {
    union {
        uv_process_t handle;
        uv_poll_t exit_watch; /* of an adopted one */
    };
    pid_t pid;
    int pidfd;
    void (*on_exit)(void *user, int status);
    void *user;
};

static void on_handle_closed(uv_handle_t *handle) {
    free(handle);
}

static void on_child_exit(uv_process_t *handle, int64_t status, int signal_number) {
    struct process *process = (struct process *)handle;
    uv_close((uv_handle_t *)handle, on_handle_closed);
    if (process->on_exit)
        process->on_exit(process->user, signal_number ? 128 + signal_number : (int)status);
}

/* The sanitizers' options, and the proxy settings that libcurl reads. */
static const char *const everyones_variables[] = {"ASAN_OPTIONS", "UBSAN_OPTIONS"};
static const char *const proxy_variables[] = {
    "http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY"};

static char **keep_variables(char **env, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char **entry = environ;
        while (*entry && !(text_starts(*entry, names[i]) && (*entry)[strlen(names[i])] == '='))
            entry++;
        if (*entry)
            *env++ = *entry;
    }
    return env;
}

const char *process_proxy_hint(void) {
    for (size_t i = 0; i < COUNT(proxy_variables); i++)
        if (getenv(proxy_variables[i]))
            return "; the server's https_proxy, http_proxy and no_proxy apply, so check them too";
    return "";
}

static const char **with_program(const char *const *argv, const char *program) {
    size_t count = 1;
    while (argv[count])
        count++;
    const char **copy = memory_new((count + 1) * sizeof *copy);
    memcpy(copy, argv, count * sizeof *copy);
    copy[0] = program;
    return copy;
}

static struct process *start(uv_loop_t *loop, const struct process_spec *spec, bool online,
                             struct error *err) {
    struct path helper;
    bool is_helper = !strchr(spec->argv[0], '/');
    if (is_helper && !process_find_helper(spec->argv[0], &helper, err))
        return NULL;
    AUTO_FREE const char **argv = with_program(spec->argv, is_helper ? helper.text : spec->argv[0]);
    uv_stdio_container_t stdio[PROCESS_MAX_FDS];
    for (size_t i = 0; i < spec->fd_count; i++)
        stdio[i] = (uv_stdio_container_t){.flags = spec->fds[i] < 0 ? UV_IGNORE : UV_INHERIT_FD,
                                          .data.fd = spec->fds[i]};
    char *env[COUNT(everyones_variables) + COUNT(proxy_variables) + 1] = {0};
    keep_variables(keep_variables(env, everyones_variables, COUNT(everyones_variables)),
                   proxy_variables, online ? COUNT(proxy_variables) : 0);
    uv_process_options_t options = {
        .exit_cb = on_child_exit,
        .file = argv[0],
        .args = (char **)argv,
        .env = env,
        .cwd = "/",
        .flags = spec->detached ? UV_PROCESS_DETACHED : 0,
        .stdio_count = (int)spec->fd_count,
        .stdio = stdio,
    };
    struct process *process = memory_new(sizeof *process);
    process->on_exit = spec->on_exit;
    process->user = spec->user;
    close_range(3, ~0U, CLOSE_RANGE_CLOEXEC); /* libraries open some without it, as libcurl does */
    int status = uv_spawn(loop, &process->handle, &options);
    process->pid = process->handle.pid;
    if (status == 0)
        return process;
    uv_close((uv_handle_t *)&process->handle, on_handle_closed);
    error_set(err, ERR_UNAVAILABLE, "cannot start %s: %s", argv[0], uv_strerror(status));
    return NULL;
}

struct process *process_start(uv_loop_t *loop, const struct process_spec *spec, struct error *err) {
    return start(loop, spec, false, err);
}

static void on_adopted_exit(uv_poll_t *handle, int failure, int events) {
    (void)failure;
    (void)events;
    struct process *process = (struct process *)handle;
    int status = SIGKILL;
    if (waitpid(process->pid, &status, WNOHANG) == 0)
        return;
    uv_close((uv_handle_t *)handle, on_handle_closed);
    close(process->pidfd);
    process->on_exit(process->user,
                     WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

struct process *process_adopt(uv_loop_t *loop, pid_t child, void (*on_exit)(void *user, int status),
                              void *user, struct error *err) {
    int pidfd = (int)syscall(SYS_pidfd_open, child, 0);
    if (pidfd < 0) {
        error_set(err, ERR_SYSTEM, "cannot watch a child process: %m");
        return NULL;
    }
    struct process *process = memory_new(sizeof *process);
    *process = (struct process){.pid = child, .pidfd = pidfd, .on_exit = on_exit, .user = user};
    uv_poll_init(loop, &process->exit_watch, pidfd);
    uv_poll_start(&process->exit_watch, UV_READABLE, on_adopted_exit);
    return process;
}

pid_t process_id(const struct process *process) {
    return process->pid;
}

void process_kill(struct process *process) {
    if (process)
        kill(process->pid, SIGKILL);
}

bool process_socket_pair(int *ours, int *theirs, struct error *err) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(err, ERR_SYSTEM, "cannot make a socket pair: %m");
    *ours = pair[0];
    *theirs = pair[1];
    return true;
}

struct run {
    struct stream *stream;
    struct bytes output;
    int status, awaited; /* the exit and the end of the output come in either order */
    void (*on_done)(void *user, int status, struct span output);
    void *user;
};

static void run_step(struct run *run) {
    if (--run->awaited)
        return;
    run->on_done(run->user, run->status, bytes_span(&run->output));
    bytes_clear(&run->output);
    free(run);
}

static void on_run_output(void *user, struct span data) {
    struct run *run = user;
    struct error err;
    if (!bytes_add(&run->output, data, &err))
        stream_close(run->stream);
}

static void on_run_output_end(void *user, bool failed) {
    (void)failed;
    stream_close(((struct run *)user)->stream);
}

static void on_run_output_closed(void *user) {
    run_step(user);
}

static void on_run_exit(void *user, int status) {
    ((struct run *)user)->status = status;
    run_step(user);
}

static bool run_to_end(uv_loop_t *loop, const char *const *argv, struct span input, int fd,
                       bool online, void (*on_done)(void *user, int status, struct span output),
                       void *user, struct error *err) {
    static const struct stream_events events = {on_run_output, NULL, on_run_output_end,
                                                on_run_output_closed};
    AUTO_FD int ours = -1, theirs = -1;
    if (!process_socket_pair(&ours, &theirs, err))
        return false;
    struct run *run = memory_new(sizeof *run);
    *run =
        (struct run){.output.limit = OUTPUT_LIMIT, .awaited = 2, .on_done = on_done, .user = user};
    int fds[] = {theirs, theirs, STDERR_FILENO, fd};
    struct process_spec spec = {argv, fds, fd < 0 ? 3 : 4, true, on_run_exit, run};
    if (!start(loop, &spec, online, err)) {
        free(run);
        return false;
    }
    run->stream = stream_new(loop, take_fd(&ours), &events, run);
    stream_write(run->stream, input);
    stream_shutdown(run->stream);
    return true;
}

bool process_run(uv_loop_t *loop, const char *const *argv, struct span input, int fd,
                 void (*on_done)(void *user, int status, struct span output), void *user,
                 struct error *err) {
    return run_to_end(loop, argv, input, fd, false, on_done, user, err);
}

bool process_run_online(uv_loop_t *loop, const char *const *argv, struct span input, int fd,
                        void (*on_done)(void *user, int status, struct span output), void *user,
                        struct error *err) {
    return run_to_end(loop, argv, input, fd, true, on_done, user, err);
}
