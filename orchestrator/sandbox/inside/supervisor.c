#include "orchestrator/sandbox/inside/supervisor.h"

#include "base/memory.h"
#include "orchestrator/sandbox/inside/layout.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

bool failed_to(const char *do_this) {
    fprintf(stderr, "vitrine-init: cannot %s: %m\n", do_this);
    return false;
}

int supervisor_confine(int filter_fd) {
    AUTO_FD int fd = filter_fd;
    struct sock_filter code[BPF_MAXINSNS];
    ssize_t len = read(fd, code, sizeof code);
    struct sock_fprog program = {len > 0 ? (unsigned short)((size_t)len / sizeof *code) : 0, code};
    int refusals = -1;
    /* The program has the same user, and must not reach this process's memory or descriptors. */
    if (prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        refusals = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
    if (refusals < 0)
        failed_to(errno == EBUSY
                      ? "log refused system calls, because the container around Vitrine intercepts "
                        "calls already; switch that interception off"
                      : "install the seccomp filter");
    return refusals;
}

/* The report goes first, so that a program which ends at the refusal is still in the log. */
static void refuse(int refusals_fd, int reports_fd) {
    struct seccomp_notif call = {0};
    if (ioctl(refusals_fd, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return; /* a signal has interrupted the call */
    struct report report = {REPORT_REFUSED_CALL, (uint32_t)call.data.nr};
    if (write(reports_fd, &report, sizeof report) != sizeof report)
        _exit(1);
    struct seccomp_notif_resp answer = {
        .id = call.id, .error = call.data.nr == SYS_socket ? -EAFNOSUPPORT : -EPERM};
    ioctl(refusals_fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

/* The status of `program` if it is among those that have ended, or else -1. */
static int collect(int signals_fd, pid_t program) {
    struct signalfd_siginfo signal;
    if (read(signals_fd, &signal, sizeof signal) < 0)
        return -1;
    int status = 0;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;)
        if (child == program)
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return -1;
}

/* For process 1, "every process" means the rest of its own sandbox. */
static void obey(int host_fd) {
    char order = 0;
    if (read(host_fd, &order, 1) != 1)
        _exit(1);
    kill(-1, order == ORDER_FREEZE ? SIGSTOP : SIGCONT);
}

int supervisor_run(char *const *argv, int kept_fds, int refusals_fd, int reports_fd) {
    int host_fd = getpid() == 1 ? reports_fd : -1;
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    AUTO_FD int signals = signalfd(-1, &children, SFD_CLOEXEC);
    pid_t program = signals < 0 ? -1 : fork();
    if (program == 0) {
        sigprocmask(SIG_UNBLOCK, &children, NULL);
        close_range((unsigned)kept_fds, ~0U, 0);
        execv(argv[0], argv);
    }
    if (program <= 0)
        _exit(!failed_to("start Chromium"));

    close(SANDBOX_FD_COMMANDS); /* so that the host sees the pipe end with the browser */
    close(SANDBOX_FD_REPLIES);
    for (int status = -1;;) {
        struct pollfd watched[] = {
            {refusals_fd, POLLIN, 0}, {signals, POLLIN, 0}, {host_fd, POLLIN, 0}};
        poll(watched, COUNT(watched), -1);
        if (watched[0].revents)
            refuse(refusals_fd, reports_fd);
        if (watched[2].revents)
            obey(host_fd);
        if (watched[1].revents && (status = collect(signals, program)) >= 0)
            return status;
    }
}
