/* Each test confines a child as a session host is confined. The test itself plays the server. */
#include "base/os/confine.h"
#include "base/os/landlock.h"
#include "tests/support/unit.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/capability.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#define USER 54321

struct world {
    struct scratch data;
    struct sockaddr_un other_host;
    int own, pidfd, keys;
    pid_t server, sandbox;
    bool confined;
    char *report; /* shared with the child */
};

/* Each attempt must work before the confinement, so that it is the confinement that stops it. */
#define FORBIDDEN(attempt) expect(world, (attempt) != world->confined, #attempt)
#define NEEDED(attempt) expect(world, attempt, #attempt)

static void expect(const struct world *world, bool held, const char *what) {
    if (!held)
        snprintf(world->report, 512, "%s: %s (%m)", world->confined ? "after" : "before", what);
}

static bool opens(int folder, const char *path, int flags) {
    AUTO_FD int fd = openat(folder, path, flags | O_CLOEXEC, 0600);
    return fd >= 0;
}

static bool opens_of_server(const struct world *world, const char *name) {
    AUTO_FREE char *path = memory_format("/proc/%d/%s", world->server, name);
    return opens(AT_FDCWD, path, O_RDONLY);
}

static void try_files(const struct world *world) {
    AUTO_FREE char *by_descriptor = memory_format("fd/%d", world->keys);
    AUTO_FREE char *by_root = memory_format("root%s/server.key", world->data.path);
    FORBIDDEN(opens(world->data.fd, "server.key", O_RDONLY));
    FORBIDDEN(opens(world->own, "../../server.key", O_RDONLY));
    FORBIDDEN(opens(world->data.fd, "catalog.sqlite", O_RDWR));
    FORBIDDEN(opens(world->own, "../other", O_RDONLY | O_DIRECTORY));
    FORBIDDEN(opens(world->own, "../other/new", O_WRONLY | O_CREAT));
    FORBIDDEN(linkat(world->data.fd, "server.key", world->own, "key", 0) == 0 &&
              unlinkat(world->own, "key", 0) == 0);
    FORBIDDEN(opens(AT_FDCWD, "/etc/passwd", O_RDONLY));
    FORBIDDEN(opens_of_server(world, "mem"));
    FORBIDDEN(opens_of_server(world, "environ"));
    FORBIDDEN(opens_of_server(world, by_descriptor));
    FORBIDDEN(opens_of_server(world, by_root));
}

static bool reaches_other_host(const struct world *world, bool by_pair) {
    int pair[2] = {by_pair ? -1 : socket(AF_UNIX, SOCK_STREAM, 0)};
    if (by_pair)
        return socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0; /* which can be pointed anywhere */
    return connect(pair[0], &world->other_host, sizeof world->other_host) == 0;
}

static bool signals_by_folder(const struct world *world) {
    AUTO_FREE char *path = memory_format("/proc/%d", world->server);
    if (world->confined)
        close(world->pidfd); /* so that the folder would get its number */
    AUTO_FD int folder = open(path, O_RDONLY | O_DIRECTORY);
    return syscall(SYS_pidfd_send_signal, folder, 0, NULL, 0) == 0;
}

static bool forks(void) {
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        syscall(SYS_exit_group, 0);
    return child > 0 && waitpid(child, NULL, 0) == child;
}

static void *try_calls(void *user) {
    const struct world *world = user;
    FORBIDDEN(reaches_other_host(world, false));
    FORBIDDEN(reaches_other_host(world, true));
    FORBIDDEN(fchmodat(world->data.fd, "server.key", 0600, 0) == 0);
    FORBIDDEN(execl("/", "/", NULL) < 0 && errno != EPERM);
    FORBIDDEN(forks());
    FORBIDDEN(ptrace(PTRACE_CONT, world->server, 0, 0) < 0 && errno != EPERM);
    FORBIDDEN(kill(world->server, 0) == 0);
    FORBIDDEN(syscall(SYS_tgkill, world->server, world->server, 0) == 0);
    FORBIDDEN(syscall(SYS_pidfd_open, world->server, 0) >= 0);
    FORBIDDEN(signals_by_folder(world));
    FORBIDDEN(fcntl(world->own, F_SETOWN, world->server) == 0);
    try_files(world);
    return NULL;
}

static void try_needs(const struct world *world) {
    struct error err;
    struct addrinfo *found = NULL;
    AUTO_FREE char *status = memory_format("/proc/%d/status", world->sandbox);
    NEEDED(file_replace(world->own, "log", SPAN("entry"), 0600, &err));
    NEEDED(opens(AT_FDCWD, status, O_RDONLY));
    NEEDED(socket(AF_INET, SOCK_STREAM, 0) >= 0);
    NEEDED(getaddrinfo("localhost", NULL, NULL, &found) == 0);
    NEEDED(dlopen("libcurl.so.4", RTLD_NOW) != NULL);
    NEEDED(opens(AT_FDCWD, "/etc/ssl/certs/ca-certificates.crt", O_RDONLY));
    NEEDED(syscall(SYS_pidfd_send_signal, world->pidfd, 0, NULL, 0) == 0);
    NEEDED(kill(world->sandbox, SIGKILL) == 0);
}

static pid_t start_idler(void) {
    pid_t child = fork();
    while (child == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
        pause();
    return child;
}

/* With either of these, the kernel shows any process's environment in spite of Landlock. A real
 * host has neither, because it gives up root before it confines itself. */
static bool drop_monitoring_capabilities(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, sets) < 0)
        return false;
    sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
    sets[CAP_TO_INDEX(CAP_PERFMON)].effective &= ~CAP_TO_MASK(CAP_PERFMON);
    return syscall(SYS_capset, &header, sets) == 0;
}

static void play_host(struct world *world) {
    struct error err;
    pthread_t thread;
    NEEDED(drop_monitoring_capabilities());
    world->sandbox = start_idler();
    world->pidfd = (int)syscall(SYS_pidfd_open, world->sandbox, 0);
    try_calls(world);
    world->confined = confine_with_network(&world->own, 1, world->pidfd, &err);
    expect(world, world->confined, err.message);
    try_calls(world);
    NEEDED(pthread_create(&thread, NULL, try_calls, world) == 0 && !pthread_join(thread, NULL));
    try_needs(world);
}

/* Without the threads of the test's own process, and without a leak check at its end. */
static void in_child(struct world *world, void (*play)(struct world *world)) {
    pid_t child = fork();
    if (child == 0) {
        play(world);
        syscall(SYS_exit_group, 0);
    }
    int status = -1;
    expect(world, waitpid(child, &status, 0) == child && status == 0, "the child's exit");
}

static void play_server(struct world *world) {
    struct error err;
    world->server = getpid();
    world->data = scratch_new();
    world->own = file_make_folder(world->data.fd, "live/own", &err);
    world->keys = file_open(world->data.fd, "server.key", O_RDWR | O_CREAT, &err);
    world->other_host.sun_family = AF_UNIX;
    snprintf(world->other_host.sun_path, sizeof world->other_host.sun_path, "%s/live/other.sock",
             world->data.path);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    NEEDED(file_make_folder(world->data.fd, "live/other", &err) >= 0);
    NEEDED(file_write(world->data.fd, "catalog.sqlite", SPAN(""), &err));
    NEEDED(!bind(listener, &world->other_host, sizeof world->other_host) && !listen(listener, 8));
    in_child(world, play_host);
    scratch_remove(&world->data);
}

static void play_ordinary_server(struct world *world) {
    if (geteuid() == 0)
        NEEDED(!setresgid(USER, USER, USER) && !setresuid(USER, USER, USER));
    prctl(PR_SET_DUMPABLE, 1);
    play_server(world);
}

static const char *report_of(void (*play)(struct world *world)) {
    struct world world = {
        .report = mmap(NULL, 512, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)};
    in_child(&world, play);
    return world.report;
}

static void require_landlock(void) {
    cr_assert_gt(landlock_version(), 0,
                 "this test needs Linux 5.13 or later, with landlock in the boot option lsm=");
}

Test(confine, a_host_keeps_what_it_needs_and_reaches_nothing_of_the_server) {
    require_landlock();
    const char *report = report_of(play_server);
    cr_assert_str_empty(report, "%s", report);
    report = report_of(play_ordinary_server);
    cr_assert_str_empty(report, "as an ordinary user: %s", report);
}

static void confine_below_readable(struct world *world) {
    struct error err;
    int folder = open("/usr/share/zoneinfo/Europe", O_RDONLY | O_DIRECTORY);
    expect(world, confine_with_network(&folder, 1, -1, &err), err.message);
}

Test(confine, a_data_folder_below_a_readable_one_is_refused) {
    require_landlock();
    const char *report = report_of(confine_below_readable);
    assert_contains(report, "lies below /usr/share/zoneinfo/");
}

static void *idle(void *user) {
    pause();
    return user;
}

static void confine_with_a_thread(struct world *world) {
    struct error err;
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    expect(world, confine_with_network(NULL, 0, -1, &err), err.message);
}

Test(confine, a_thread_that_would_stay_free_is_refused) {
    const char *report = report_of(confine_with_a_thread);
    assert_contains(report, "other threads");
}
