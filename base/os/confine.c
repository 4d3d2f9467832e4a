#include "base/os/confine.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/landlock.h"
#include "base/text.h"

#include <errno.h>
#include <resolv.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

static const char descriptor_calls[] =
    "read readv pread64 write writev pwrite64 lseek close fsync fdatasync poll ppoll pselect6 "
    "epoll_wait epoll_pwait epoll_ctl shutdown brk mmap munmap mremap madvise mprotect futex "
    "clock_gettime gettimeofday nanosleep clock_nanosleep getrandom sched_yield "
    "sched_getaffinity getpid gettid rt_sigprocmask rt_sigreturn sigaltstack restart_syscall "
    "exit exit_group";

/* The list leaves out calls such as chmod, which change a file by its path in a way that Landlock
 * does not govern. */
static const char file_calls[] =
    "openat openat2 fstat newfstatat statx getdents64 mkdirat unlinkat renameat renameat2 "
    "ftruncate fchmod flock linkat sysinfo";

static const char network_calls[] =
    "connect bind listen accept accept4 getsockname getpeername getsockopt setsockopt sendto "
    "recvfrom sendmsg recvmsg sendmmsg select pipe2 eventfd2 epoll_create1 dup wait4 waitid "
    "rt_sigaction set_robust_list rseq mlock munlock uname time getrusage getuid geteuid getgid "
    "getegid access faccessat faccessat2 readlink readlinkat fstatfs fallocate sendfile "
    "copy_file_range sync_file_range getpgid clock_getres timer_create timer_settime timer_delete";

/* LeakSanitizer stops the threads from a child that traces them, and its reports read the programs'
 * files. It makes the process dumpable by itself. The unit tests get what a release gets. */
static const char sanitizer_calls[] =
    "clone ptrace wait4 prctl getppid open openat stat fstat readlink readlinkat ioctl getdents "
    "getdents64 newfstatat rt_sigaction prlimit64";

static bool serves_sanitizer(void) {
#ifdef __SANITIZE_ADDRESS__
    return text_starts(program_invocation_short_name, "vitrine");
#else
    return false;
#endif
}

struct filter {
    scmp_filter_ctx context;
    int status; /* of the first step that failed */
};

static struct filter filter_new(uint32_t otherwise) {
    scmp_filter_ctx context = seccomp_init(otherwise);
    return (struct filter){context, context ? 0 : -ENOMEM};
}

static void add(struct filter *filter, uint32_t action, int call, unsigned count,
                const struct scmp_arg_cmp *conditions) {
    if (filter->status == 0)
        filter->status = seccomp_rule_add_array(filter->context, action, call, count, conditions);
}

/* Compares an int argument. The kernel ignores the upper half of its register, so this does too. */
#define IS(argument, value) SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, (uint32_t)(value))
#define ALLOW_IF(filter, call, ...)                                                            \
    add(filter, SCMP_ACT_ALLOW, SCMP_SYS(call), COUNT(((struct scmp_arg_cmp[]){__VA_ARGS__})), \
        (struct scmp_arg_cmp[]){__VA_ARGS__})

/* The kernel remembers the calls that have no conditions, and runs no filter for them. */
static void allow(struct filter *filter, const char *calls) {
    for (struct span rest = span_of(calls); rest.len;) {
        char name[32];
        span_copy(span_cut(&rest, ' '), name, sizeof name);
        add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name), 0, NULL);
    }
}

static bool filter_load(struct filter *filter, struct error *err) {
    int status = filter->status ?: seccomp_load(filter->context);
    seccomp_release(filter->context);
    return status == 0 ||
           error_set(
               err, ERR_UNAVAILABLE,
               "cannot install a seccomp filter (%s); use a kernel with CONFIG_SECCOMP_FILTER",
               strerror(-status));
}

static struct filter filter_for(enum confinement level) {
    /* F_SETOWN is left out, because with it the kernel would signal any process of the user. */
    static const int commands[] = {F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD_CLOEXEC};
    struct filter filter = filter_new(SCMP_ACT_ERRNO(EPERM));
    allow(&filter, descriptor_calls);
    for (size_t i = 0; i < COUNT(commands); i++)
        ALLOW_IF(&filter, fcntl, IS(1, commands[i]));
    if (level == CONFINE_FILES) {
        allow(&filter, file_calls);
        ALLOW_IF(&filter, utimensat, SCMP_A1(SCMP_CMP_EQ, 0)); /* futimens, which has no path */
    }
    if (serves_sanitizer())
        allow(&filter, sanitizer_calls);
    return filter;
}

bool confine_self(enum confinement level, struct error *err) {
    struct filter filter = filter_for(level);
    return filter_load(&filter, err);
}

/* Landlock does not govern Unix sockets, so the filter allows only pairs that stay connected. */
static void allow_network(struct filter *filter) {
    enum { TYPE_BITS = 0xf };
    allow(filter, network_calls);
    ALLOW_IF(filter, socket, IS(0, AF_INET));
    ALLOW_IF(filter, socket, IS(0, AF_INET6));
    ALLOW_IF(filter, socket, IS(0, AF_NETLINK), IS(2, 0)); /* getaddrinfo lists own addresses */
    ALLOW_IF(filter, socketpair, SCMP_A1(SCMP_CMP_MASKED_EQ, TYPE_BITS, SOCK_STREAM));
    ALLOW_IF(filter, ioctl, IS(1, FIONBIO));
    ALLOW_IF(filter, ioctl, IS(1, FIONREAD));
}

static void allow_threads(struct filter *filter) {
    /* A filter cannot read the flags of clone3, and with this answer the C library uses clone. */
    add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0, NULL);
    ALLOW_IF(filter, clone, SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
    ALLOW_IF(filter, prctl, IS(0, PR_SET_NAME));
    ALLOW_IF(filter, prlimit64, IS(0, 0));
}

/* Landlock's own limit on signals does not fit, because it would also keep this process from
 * signalling the children that it has already. */
static void allow_signals(struct filter *filter, int pidfd) {
    AUTO_BYTES struct bytes children = {.limit = 4 * KIB};
    struct error unlisted; /* they end with this process anyway */
    file_read_path("/proc/thread-self/children", &children, &unlisted);
    int64_t child = 0;
    for (struct span rest = bytes_span(&children); rest.len;)
        if (text_to_number(span_cut(&rest, ' '), 1, INT32_MAX, &child))
            ALLOW_IF(filter, kill, IS(0, child));
    ALLOW_IF(filter, setpriority, IS(0, PRIO_PGRP)); /* for a sandbox's share of the processor */
    ALLOW_IF(filter, tgkill, IS(0, getpid()));
    if (pidfd >= 0)
        ALLOW_IF(filter, pidfd_send_signal, IS(0, pidfd));
}

/* An open folder /proc/PID serves as a pidfd. If the process could close `fd`, it could open such
 * a folder under the same number and signal any process. */
static bool keep_open(int fd, struct error *err) {
    struct filter filter = filter_new(SCMP_ACT_ALLOW);
    add(&filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(close), 1, (struct scmp_arg_cmp[]){IS(0, fd)});
    return filter_load(&filter, err);
}

bool confine_with_network(const int *folders, size_t count, int pidfd, struct error *err) {
    res_init(); /* see dial_resolve */
    if (!landlock_restrict(folders, count, true, err) || (pidfd >= 0 && !keep_open(pidfd, err)))
        return false;
    struct filter filter = filter_for(CONFINE_FILES);
    allow_network(&filter);
    allow_threads(&filter);
    allow_signals(&filter, pidfd);
    return filter_load(&filter, err);
}
