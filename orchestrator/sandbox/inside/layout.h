/* What the session host and the programs inside a sandbox agree on. */
#pragma once
#include <stdint.h>

#define SANDBOX_GATE_PORT 1080
#define SANDBOX_GATE_PORT_TEXT "1080"

#define SANDBOX_INIT "/vitrine/init"
#define SANDBOX_FILTER "/vitrine/filter"
#define SANDBOX_PROBE "/vitrine/probe"
#define SANDBOX_CERTUTIL "/vitrine/certutil"
#define SANDBOX_PK12UTIL "/vitrine/pk12util"
#define SANDBOX_PROFILE "/profile"
#define SANDBOX_DOWNLOADS "/downloads"
#define SANDBOX_EXTENSIONS "/extensions"
#define SANDBOX_TMP "/tmp"
#define SANDBOX_SHARED "/dev/shm"
#define SANDBOX_HOME SANDBOX_TMP "/home"
/* In SANDBOX_TMP. It has those to trust as 0.pem, 1.pem, ..., and those to present as 0.p12, ... */
#define SANDBOX_CERTIFICATES ".certificates"
#define SANDBOX_MERGE_MEMORY "VITRINE_MERGE_MEMORY" /* a variable, set or not */

/* The tier vm has these too. */
#define SANDBOX_VM "/vitrine/vm"
#define SANDBOX_GUEST "/vitrine/guest"
#define SANDBOX_QEMU "/vitrine/qemu"
#define SANDBOX_KERNEL "/vitrine/kernel"
#define SANDBOX_MODULES "/vitrine/modules"
#define SANDBOX_GUEST_ROOT "/guest" /* what the guest sees as its root */

/* bubblewrap's descriptors. Chromium fixes the first two. */
enum sandbox_fd {
    SANDBOX_FD_COMMANDS = 3,
    SANDBOX_FD_REPLIES,
    SANDBOX_FD_GUEST_REPORTS, /* the tier vm alone keeps it */
    SANDBOX_FD_HOST, /* the init sends the handles here, waits for one byte, and then reports */
    SANDBOX_FD_FILTER,
    SANDBOX_FD_POLICIES,
    SANDBOX_FD_PROGRAMS, /* and on: those of Vitrine's programs that are copied in */
};

/* The descriptors that the init hands out. */
enum sandbox_handle {
    HANDLE_GATE, /* a listening socket on the sandbox's loopback */
    HANDLE_PROFILE,
    HANDLE_DOWNLOADS,
    HANDLE_TMP,
    HANDLE_SHARED,
    HANDLE_AUTOGROUP, /* takes the niceness of the sandbox as a whole; /dev/null if there is none */
    HANDLE_PROCESS,   /* a pidfd of process 1, whose death ends them all */
    HANDLE_COUNT,
};

/* What the first process of a sandbox, or of its guest, tells the host. */
enum report_kind {
    REPORT_REFUSED_CALL = 1, /* the value is the system call's number */
    REPORT_PROCESSES,        /* how many the guest runs */
    REPORT_THREADS,
    REPORT_OUT_OF_MEMORY, /* the guest's kernel has killed a process */
    REPORT_CLOCK_WANTED,  /* the host answers with its time, as an int64_t of milliseconds */
};

struct report {
    uint32_t kind, value;
};

/* What the host tells the init, as one byte each. */
enum order { ORDER_RELEASE = 'g', ORDER_FREEZE = 'f', ORDER_THAW = 't' };
