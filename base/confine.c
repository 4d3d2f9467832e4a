#include "base/confine.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <seccomp.h>
#include <string.h>

static const char *const descriptor_calls[] = {
    "read",
    "readv",
    "pread64",
    "write",
    "writev",
    "pwrite64",
    "lseek",
    "close",
    "fsync",
    "fdatasync",
    "poll",
    "ppoll",
    "pselect6",
    "epoll_wait",
    "epoll_pwait",
    "epoll_ctl",
    "fcntl",
    "shutdown",
    "brk",
    "mmap",
    "munmap",
    "mremap",
    "madvise",
    "mprotect",
    "futex",
    "clock_gettime",
    "gettimeofday",
    "nanosleep",
    "clock_nanosleep",
    "getrandom",
    "sched_yield",
    "sched_getaffinity",
    "getpid",
    "gettid",
    "rt_sigprocmask",
    "rt_sigreturn",
    "sigaltstack",
    "restart_syscall",
    "exit",
    "exit_group",
};

static const char *const file_calls[] = {
    "openat",   "openat2",  "fstat",     "newfstatat", "statx",  "getdents64", "mkdirat",
    "unlinkat", "renameat", "renameat2", "ftruncate",  "fchmod", "flock",      "sysinfo",
};

/* LeakSanitizer stops the threads from a child that traces them, and its reports read the programs'
 * files. It makes the process dumpable by itself. The unit tests get what a release gets. */
static const char *const sanitizer_calls[] = {
    "clone",    "ptrace",     "wait4",      "prctl",        "getppid",    "open",
    "openat",   "stat",       "fstat",      "readlink",     "readlinkat", "ioctl",
    "getdents", "getdents64", "newfstatat", "rt_sigaction", "prlimit64",
};

static bool serves_sanitizer(void) {
#ifdef __SANITIZE_ADDRESS__
    return text_starts(program_invocation_short_name, "vitrine");
#else
    return false;
#endif
}

static int allow(scmp_filter_ctx filter, const char *const *calls, size_t count) {
    for (size_t i = 0; i < count; i++) {
        int status =
            seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(calls[i]), 0);
        if (status < 0)
            return status;
    }
    return 0;
}

bool confine_self(enum confinement level, struct error *err) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int status = filter ? allow(filter, descriptor_calls, COUNT(descriptor_calls)) : -ENOMEM;
    if (status == 0 && level == CONFINE_FILES)
        status = allow(filter, file_calls, COUNT(file_calls));
    if (status == 0 && serves_sanitizer())
        status = allow(filter, sanitizer_calls, COUNT(sanitizer_calls));
    if (status == 0)
        status = seccomp_load(filter);
    seccomp_release(filter);
    return status == 0 ||
           error_set(
               err, ERR_UNAVAILABLE,
               "cannot install a seccomp filter (%s); use a kernel with CONFIG_SECCOMP_FILTER",
               strerror(-status));
}
