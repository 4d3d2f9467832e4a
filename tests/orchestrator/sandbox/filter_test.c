#include "orchestrator/sandbox/filter.h"
#include "orchestrator/sandbox/inside/layout.h"
#include "orchestrator/sandbox/inside/supervisor.h"
#include "tests/support/unit.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void run_supervised(const char *script, int reports_fd) {
    struct error err;
    int reports = dup2(reports_fd, 100);
    dup2(STDERR_FILENO, SANDBOX_FD_COMMANDS); /* the supervisor closes these two */
    dup2(STDERR_FILENO, SANDBOX_FD_REPLIES);
    int refusals = supervisor_confine(filter_export(&err));
    const char *argv[] = {"/usr/bin/perl", "-e", script, NULL};
    syscall(SYS_exit_group, supervisor_run((char *const *)argv, 3, refusals, reports));
}

/* Each call is one that would succeed, or fail in another way, without the filter. */
Test(sandbox_filter, refuses_and_reports_what_no_browser_needs_and_leaves_the_rest) {
    AUTO_FREE char *script =
        memory_format("exit 2 if syscall(%d, 0 + $$, 0, 0, 0, 0, 0) == 0 || $! != %d;"
                      "exit 3 if syscall(%d, -1, 0) == 0 || $! != %d;"
                      "exit 4 if syscall(%d, %d, %d, 0) >= 0 || $! != %d;"
                      "exit(syscall(%d, %d, %d, 0) < 0 ? 5 : 42)",
                      SYS_process_vm_readv, EPERM, SYS_setns, EPERM, SYS_socket, AF_PACKET,
                      SOCK_DGRAM, EAFNOSUPPORT, SYS_socket, AF_INET, SOCK_STREAM);
    int reports[2], status = -1;
    cr_assert(pipe(reports) == 0);
    pid_t child = fork();
    if (child == 0)
        run_supervised(script, reports[1]);
    waitpid(child, &status, 0);
    cr_assert_eq(WEXITSTATUS(status), 42, "check %d", WEXITSTATUS(status));

    const struct report expected[] = {{REPORT_REFUSED_CALL, SYS_process_vm_readv},
                                      {REPORT_REFUSED_CALL, SYS_setns},
                                      {REPORT_REFUSED_CALL, SYS_socket}};
    struct report got[COUNT(expected) + 1];
    cr_assert_eq(read(reports[0], got, sizeof got), sizeof expected);
    cr_assert_arr_eq(got, expected, sizeof expected);
    close(reports[0]);
    close(reports[1]);
}
