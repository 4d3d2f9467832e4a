/* vitrine-init PROGRAM ARGUMENTS...: process 1 of a sandbox. It hands the gate's socket and the
 * scratch folders out to the session host, waits while the host fills them, and then runs the
 * program under the seccomp filter. It uses the C library alone, so that it starts quickly. */
#include "orchestrator/sandbox/inside/layout.h"
#include "orchestrator/sandbox/inside/supervisor.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef PR_SET_MEMORY_MERGE
#define PR_SET_MEMORY_MERGE 67
#endif

#define CERTIFICATE_STORE SANDBOX_HOME "/.pki/nssdb"
#define DATABASE ("sql:" CERTIFICATE_STORE)

/* Ceilings above anything that a policy allows, since the browser may start before its policy is
 * known. They stop what would outrun the watchdog. */
#define MAX_THREADS 32768
#define MAX_DESCRIPTORS 65536
#define OOM_SCORE "300" /* what Chromium gives its renderers */

static int listen_for_gate(void) {
    /* Every address of the namespace, since Chromium is given several (identity/gate/gate.h). */
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(SANDBOX_GATE_PORT)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool ok = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
              listen(fd, SOMAXCONN) == 0;
    return ok ? fd : -1;
}

static bool lower_limit(int resource, rlim_t most) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_cur < most ? limit.rlim_cur : most;
    limit.rlim_max = limit.rlim_max < most ? limit.rlim_max : most;
    return setrlimit(resource, &limit) == 0;
}

/* When memory runs out, the kernel is to take a browser before a host or the server. It refuses
 * the score only if the one inherited is higher. */
static bool restrain(void) {
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs(OOM_SCORE, score);
        fclose(score);
    }
    return (lower_limit(RLIMIT_CORE, 0) && lower_limit(RLIMIT_NPROC, MAX_THREADS) &&
            lower_limit(RLIMIT_NOFILE, MAX_DESCRIPTORS)) ||
           failed_to("set the browser's rlimits");
}

/* It happens here and no earlier, so that the memory of the server and the host is never merged. */
static bool offer_memory(void) {
    return !getenv(SANDBOX_MERGE_MEMORY) || prctl(PR_SET_MEMORY_MERGE, 1, 0, 0, 0) == 0 ||
           failed_to("honour mergeMemory, which needs Linux 6.7 with CONFIG_KSM; switch it off");
}

static bool hand_out(void) {
    int autogroup = open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC);
    int handles[HANDLE_COUNT] = {
        [HANDLE_GATE] = listen_for_gate(),
        [HANDLE_PROFILE] = open(SANDBOX_PROFILE, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
        [HANDLE_DOWNLOADS] = open(SANDBOX_DOWNLOADS, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
        [HANDLE_TMP] = open(SANDBOX_TMP, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
        [HANDLE_SHARED] = open(SANDBOX_SHARED, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
        [HANDLE_AUTOGROUP] = autogroup < 0 ? open("/dev/null", O_WRONLY | O_CLOEXEC) : autogroup,
        [HANDLE_PROCESS] = (int)syscall(SYS_pidfd_open, 1, 0),
    };
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof handles)];
    } control = {.space = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof handles), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), handles, sizeof handles);
    struct msghdr message = {.msg_iov = &(struct iovec){"h", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (sendmsg(SANDBOX_FD_HOST, &message, 0) != 1)
        return failed_to("hand out the sandbox's folders");
    close_range(SANDBOX_FD_HOST + 1, ~0U, 0);
    return true;
}

static bool run(const char *const *argv) {
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        close_range(SANDBOX_FD_COMMANDS, ~0U, 0);
        execv(argv[0], (char *const *)argv);
        _exit(127);
    }
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* "C" trusts it as an authority, and "P" as a site's own certificate, for the names in it. */
static bool add_trusted(const char *path) {
    return run((const char *[]){SANDBOX_CERTUTIL, "-A", "-d", DATABASE, "-t", "CP,,", "-n", path,
                                "-i", path, NULL});
}

static bool add_own(const char *path) {
    return run((const char *[]){SANDBOX_PK12UTIL, "-i", path, "-d", DATABASE, "-W", "", "-K", "",
                                NULL}) &&
           unlink(path) == 0;
}

/* An NSS database is the one store of certificates that both engines honour. */
static bool import_all(const char *ending, bool (*add)(const char *path), const char *key) {
    for (int i = 0;; i++) {
        char path[64];
        snprintf(path, sizeof path, SANDBOX_TMP "/" SANDBOX_CERTIFICATES "/%d.%s", i, ending);
        if (access(path, R_OK) < 0)
            return true;
        mkdir(SANDBOX_HOME "/.pki", 0700);
        mkdir(CERTIFICATE_STORE, 0700);
        if (!add(path)) {
            fprintf(
                stderr,
                "vitrine-init: NSS refused certificate %d of browser.%s; paste it again, whole\n",
                i + 1, key);
            return false;
        }
    }
}

static int confine_and_run(char **argv) {
    char go = 0;
    int refusals = supervisor_confine(open(SANDBOX_FILTER, O_RDONLY | O_CLOEXEC));
    if (refusals < 0 || read(SANDBOX_FD_HOST, &go, 1) != 1)
        return 1;
    mkdir(SANDBOX_HOME, 0700);
    if (!import_all("p12", add_own, "clientCertificates") ||
        !import_all("pem", add_trusted, "caCertificates"))
        return 1;
    bool has_guest = strcmp(argv[0], SANDBOX_VM) == 0;
    return supervisor_run(argv, has_guest ? SANDBOX_FD_HOST : SANDBOX_FD_GUEST_REPORTS, refusals,
                          SANDBOX_FD_HOST);
}

int main(int argc, char **argv) {
    if (argc < 2 || !restrain() || !offer_memory() || !hand_out())
        return 1;
    /* Nobody answers a refused call any more, so an exit handler that made one would wait for ever.
     * LeakSanitizer's does. */
    _exit(confine_and_run(argv + 1));
}
