#include "orchestrator/sandbox/filter.h"
#include "tests/support/unit.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Each call is one that would succeed, or fail in another way, without the filter. */
static int first_gap(struct span program) {
    struct sock_fprog filter = {(unsigned short)(program.len / sizeof(struct sock_filter)),
                                (struct sock_filter *)program.data};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
        return 1;
    if (syscall(SYS_process_vm_readv, getpid(), NULL, 0, NULL, 0, 0) == 0 || errno != EPERM)
        return 2;
    if (syscall(SYS_setns, -1, 0) == 0 || errno != EPERM)
        return 3;
    if (socket(AF_PACKET, SOCK_DGRAM, 0) >= 0 || errno != EAFNOSUPPORT)
        return 4;
    return socket(AF_INET, SOCK_STREAM, 0) < 0 ? 5 : 0;
}

Test(sandbox_filter, refuses_what_no_browser_needs_and_leaves_the_rest) {
    struct error err;
    AUTO_FD int fd = filter_export(&err);
    AUTO_BYTES struct bytes program = {.limit = MIB};
    cr_assert(fd >= 0 && file_read_all(fd, &program, &err));
    pid_t child = fork();
    if (child == 0)
        syscall(SYS_exit_group, first_gap(bytes_span(&program)));
    int status = -1;
    waitpid(child, &status, 0);
    cr_assert_eq(status, 0, "check %d", WEXITSTATUS(status));
}
