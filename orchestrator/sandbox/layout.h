/* What the session host and the init inside the sandbox agree on. */
#pragma once

#define SANDBOX_GATE_PORT 1080
#define SANDBOX_GATE_PORT_TEXT "1080"

#define SANDBOX_INIT "/vitrine/init"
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

/* bubblewrap's descriptors. Chromium fixes the first two. */
enum sandbox_fd {
    SANDBOX_FD_COMMANDS = 3,
    SANDBOX_FD_REPLIES,
    SANDBOX_FD_HOST, /* the init sends the handles here, then waits for one byte */
    SANDBOX_FD_FILTER,
    SANDBOX_FD_INIT,
    SANDBOX_FD_POLICIES,
    SANDBOX_FD_COUNT,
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
