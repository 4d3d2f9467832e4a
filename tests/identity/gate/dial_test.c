#include "base/os/confine.h"
#include "identity/gate/dial.h"
#include "tests/support/unit.h"

#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static bool put(const char *path, const char *text) {
    struct error err;
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT, 0600);
    return file_write_all(fd, span_of(text), &err);
}

/* An empty /etc, and a network that is loopback alone. Returns the name server's socket. */
static int isolate(void) {
    AUTO_FREE char *user = memory_format("0 %d 1", geteuid());
    AUTO_FREE char *group = memory_format("0 %d 1", getegid());
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET) || !put("/proc/self/uid_map", user) ||
        !put("/proc/self/setgroups", "deny") || !put("/proc/self/gid_map", group) ||
        mount("none", "/etc", "tmpfs", 0, NULL))
        return -1;
    struct sockaddr_in address = {AF_INET, htons(53), {htonl(INADDR_LOOPBACK + 1)}};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP});
    return bind(fd, &address, sizeof address) == 0 ? fd : -1;
}

static bool asks_after_replacement(void) {
    static const char settings[] = "nameserver 127.0.0.2\n";
    struct error err;
    int server = isolate();
    if (server < 0 || !put("/etc/resolv.conf", settings))
        return false;
    if (fork() == 0) {
        uv_loop_t loop;
        if (confine_with_network(NULL, 0, -1, &err) && uv_loop_init(&loop) == 0) {
            syscall(SYS_tgkill, getpid(), gettid(), SIGSTOP);
            dial_resolve(&loop, "site.test", NULL, NULL);
            poll(NULL, 0, 30000);
        }
        syscall(SYS_exit_group, 0);
    }
    pid_t host = waitpid(-1, NULL, WUNTRACED);
    bool asked = put("/etc/new", settings) && rename("/etc/new", "/etc/resolv.conf") == 0 &&
                 host > 0 && kill(host, SIGCONT) == 0 &&
                 poll(&(struct pollfd){server, POLLIN}, 1, 30000) == 1;
    return host > 0 && kill(host, SIGKILL) == 0 && asked;
}

Test(dial, a_confined_host_keeps_its_name_server_when_resolv_conf_is_replaced) {
    pid_t child = fork();
    if (child == 0)
        syscall(SYS_exit_group, !asks_after_replacement());
    int status = -1;
    waitpid(child, &status, 0);
    cr_assert_eq(status, 0);
}
