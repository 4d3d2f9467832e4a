#include "orchestrator/sandbox/filter.h"

#include "base/memory.h"

#include <errno.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

static const char *const refused_calls[] = {
    "acct",
    "add_key",
    "adjtimex",
    "bpf",
    "clock_adjtime",
    "clock_settime",
    "delete_module",
    "fanotify_init",
    "finit_module",
    "fsconfig",
    "fsmount",
    "fsopen",
    "fspick",
    "init_module",
    "io_setup",
    "io_uring_enter",
    "io_uring_register",
    "io_uring_setup",
    "ioperm",
    "iopl",
    "kexec_file_load",
    "kexec_load",
    "keyctl",
    "mbind",
    "migrate_pages",
    "modify_ldt",
    "mount",
    "mount_setattr",
    "move_mount",
    "move_pages",
    "open_by_handle_at",
    "open_tree",
    "perf_event_open",
    "pidfd_getfd",
    "pivot_root",
    "process_vm_readv",
    "process_vm_writev",
    "ptrace",
    "quotactl",
    "reboot",
    "request_key",
    "setns",
    "settimeofday",
    "swapoff",
    "swapon",
    "syslog",
    "umount2",
    "uselib",
    "userfaultfd",
    "vmsplice",
};

/* Other families are not all confined by a network namespace: AF_VSOCK reaches a hypervisor. */
static int refuse_socket_families(scmp_filter_ctx filter) {
    int status = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(socket), 1,
                                  SCMP_A0(SCMP_CMP_GT, AF_NETLINK, 0));
    for (unsigned family = 0; family < AF_NETLINK && status == 0; family++)
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
            status = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(socket), 1,
                                      SCMP_A0(SCMP_CMP_EQ, family, 0));
    return status;
}

char *filter_call_name(uint32_t number) {
    return number > INT32_MAX ? NULL
                              : seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)number);
}

bool filter_refuses(const char *call) {
    for (size_t i = 0; i < COUNT(refused_calls); i++)
        if (strcmp(refused_calls[i], call) == 0)
            return true;
    return false;
}

int filter_export(struct error *err) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int status = filter ? refuse_socket_families(filter) : -ENOMEM;
    for (size_t i = 0; i < COUNT(refused_calls) && status == 0; i++)
        status = seccomp_rule_add(filter, SCMP_ACT_NOTIFY,
                                  seccomp_syscall_resolve_name(refused_calls[i]), 0);
    if (status == 0)
        status = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(ioctl), 1,
                                  SCMP_A1(SCMP_CMP_MASKED_EQ, 0xffffffff, TIOCSTI));
    AUTO_FD int fd = memfd_create("filter", MFD_CLOEXEC);
    if (status == 0)
        status = fd < 0 ? -errno : seccomp_export_bpf(filter, fd);
    seccomp_release(filter);
    if (status == 0 && lseek(fd, 0, SEEK_SET) == 0)
        return take_fd(&fd);
    error_set(err, ERR_SYSTEM, "cannot build the seccomp filter: %s", strerror(-status));
    return -1;
}
