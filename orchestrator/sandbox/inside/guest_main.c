/* vitrine-guest: process 1 of a virtual machine. It mounts what vitrine-vm shares, and runs the
 * browser as an ordinary user under the seccomp filter. The machine ends when the browser does. It
 * is linked statically, since the initramfs has no libraries. */
#include "base/memory.h"
#include "orchestrator/sandbox/inside/conduit.h"
#include "orchestrator/sandbox/inside/guest.h"
#include "orchestrator/sandbox/inside/guest_watch.h"
#include "orchestrator/sandbox/inside/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define ROOT "/root"
#define SHARE "trans=virtio,version=9p2000.L,msize=512000,access=any"
#define COMPRESSED_MODULE 4 /* MODULE_INIT_COMPRESSED_FILE, which older headers lack */
#define PORT_TRIES 3000     /* 10 ms apart */

static _Noreturn void power_off(void) {
    sync();
    reboot(RB_AUTOBOOT); /* QEMU exits instead */
    _exit(1);
}

static void require(bool ok, const char *to_do) {
    if (!ok && !failed_to(to_do))
        power_off();
}

/* The result ends with NULL, and is never freed. */
static char **read_list(const char *name) {
    struct stat status = {0};
    AUTO_FD int fd = open(name, O_RDONLY | O_CLOEXEC);
    require(fstat(fd, &status) == 0, "open the initramfs");
    size_t size = (size_t)status.st_size, count = 0;
    char **list = memory_new((size + 1) * sizeof *list + size);
    char *text = (char *)(list + size + 1);
    require(read(fd, text, size) == (ssize_t)size, "read the initramfs");
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        list[count++] = text + at;
    return list;
}

static void load_modules(void) {
    AUTO_FREE char **names = read_list(GUEST_MODULES);
    for (char **name = names; *name; name++) {
        AUTO_FD int fd = open(*name, O_RDONLY | O_CLOEXEC);
        int flags = strstr(*name, ".ko.") ? COMPRESSED_MODULE : 0;
        require(syscall(SYS_finit_module, fd, "", flags) == 0, "load a module in the guest");
    }
}

static void mount_at(const char *source, const char *path, const char *type, unsigned long flags,
                     const char *options) {
    AUTO_FREE char *target = memory_format(ROOT "%s", path);
    AUTO_FREE char *to_do = memory_format("mount %s/ in the guest", path);
    require(mount(source, target, type, MS_NOSUID | flags, options) == 0, to_do);
}

/* The host reads and writes the writable folders while the browser runs, so they are not cached. */
static void enter_root(void) {
    static const char *const folders[] = GUEST_WRITABLE_FOLDERS;
    mkdir(ROOT, 0755);
    mount_at(SANDBOX_GUEST_ROOT, "", "9p", MS_RDONLY | MS_NODEV, SHARE ",cache=loose");
    for (size_t i = 0; i < COUNT(folders); i++)
        mount_at(folders[i], folders[i], "9p", MS_NODEV, SHARE);
    mount_at("proc", "/proc", "proc", MS_NODEV | MS_NOEXEC, NULL);
    mount_at("devices", "/dev", "devtmpfs", MS_NOEXEC, NULL);
    mkdir(ROOT SANDBOX_SHARED, 0755);
    mount_at("shared", SANDBOX_SHARED, "tmpfs", MS_NODEV, "size=1g");
    require(chdir(ROOT) == 0 && mount(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0 &&
                chdir(SANDBOX_TMP) == 0,
            "enter the guest's root");
}

/* The kernel makes a port in its own time, and the port reads as ended until QEMU has answered. */
static int open_port(enum guest_port port) {
    AUTO_FREE char *pattern = memory_format("/dev/vport*p%d", port);
    struct pollfd opened = {.fd = -1};
    for (int try = 0; try < PORT_TRIES; try++) {
        glob_t found = {0};
        if (opened.fd < 0 && glob(pattern, 0, NULL, &found) == 0)
            opened.fd = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
        globfree(&found);
        if (opened.fd >= 0 && poll(&opened, 1, 0) == 0)
            return opened.fd;
        usleep(10000);
    }
    errno = ETIMEDOUT;
    require(false, "open a virtio channel");
    return -1;
}

static int listen_for_browser(void) {
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(SANDBOX_GATE_PORT)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    require(fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &loopback) == 0 &&
                bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                listen(fd, SOMAXCONN) == 0,
            "listen in the guest");
    return fd;
}

static pid_t start_conduit(void) {
    AUTO_FD int listener = listen_for_browser(), channel = open_port(GUEST_PORT_GATE);
    pid_t child = fork();
    if (child == 0) {
        conduit_accept(channel, listener);
        _exit(1);
    }
    return child;
}

/* The browser's side ends this process, and not the machine, when it cannot go on. */
static pid_t start_browser(char **arguments, int filter_fd, int reports_fd) {
    AUTO_FD int cdp = open_port(GUEST_PORT_CDP);
    pid_t child = fork();
    if (child != 0)
        return child;
    uid_t user = (uid_t)strtoul(arguments[0], NULL, 10);
    if (setgroups(0, NULL) < 0 || setgid(user) < 0 || setuid(user) < 0)
        _exit(!failed_to("leave root in the guest"));
    int refusals = supervisor_confine(filter_fd);
    if (refusals < 0 || dup2(cdp, SANDBOX_FD_COMMANDS) < 0 || dup2(cdp, SANDBOX_FD_REPLIES) < 0)
        _exit(1);
    _exit(supervisor_run(arguments + 1, SANDBOX_FD_GUEST_REPORTS, refusals, reports_fd));
}

/* Returns when either of the two has ended. */
static void watch(pid_t conduit, pid_t browser, int reports_fd, const sigset_t *children) {
    for (;;) {
        sigtimedwait(children, NULL, &(struct timespec){.tv_sec = 1});
        guest_watch_report(reports_fd);
        guest_watch_set_clock(reports_fd); /* its answer also shows that the host has the report */
        for (pid_t child; (child = waitpid(-1, NULL, WNOHANG)) > 0;)
            if (child == conduit || child == browser)
                return;
    }
}

int main(void) {
    if (getpid() != 1 || access(GUEST_ARGUMENTS, R_OK) < 0)
        return 2; /* anywhere else, it would reboot the machine that it runs on */
    umask(077);
    dup2(STDERR_FILENO, SANDBOX_FD_COMMANDS); /* keeps the numbers free for the browser */
    dup2(STDERR_FILENO, SANDBOX_FD_REPLIES);
    AUTO_FREE char **arguments = read_list(GUEST_ARGUMENTS);
    int filter = open(GUEST_FILTER, O_RDONLY | O_CLOEXEC);
    environ = read_list(GUEST_ENVIRONMENT);
    setenv("TMPDIR", SANDBOX_SHARED, true); /* sockets and shared mappings do not work on 9p */
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){65536, 65536});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    require(sethostname("sandbox", strlen("sandbox")) == 0, "name the guest");
    load_modules();
    enter_root();

    int reports = open_port(GUEST_PORT_REPORTS);
    require(guest_watch_set_clock(reports), "set the guest's clock");
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    pid_t conduit = start_conduit(), browser = start_browser(arguments, filter, reports);
    require(conduit > 0 && browser > 0, "fork in the guest");
    watch(conduit, browser, reports, &children);
    power_off();
}
