#include "orchestrator/sandbox/diagnose.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/sandbox/apparmor.h"

#include <sys/prctl.h>

static bool setting_is(const char *path, const char *value) {
    AUTO_BYTES struct bytes text = {.limit = 64};
    struct error err;
    return file_read_path(path, &text, &err) && span_equals(span_trim(bytes_span(&text)), value);
}

static const char *namespace_remedy(const char *apparmor_remedy) {
    if (setting_is("/proc/sys/user/max_user_namespaces", "0"))
        return "user.max_user_namespaces is 0; run: sudo sysctl -w user.max_user_namespaces=15000";
    if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0"))
        return "they are switched off; run: sudo sysctl -w kernel.unprivileged_userns_clone=1";
    if (apparmor_remedy)
        return apparmor_remedy;
    if (prctl(PR_GET_SECCOMP) == 2)
        return "a seccomp filter forbids them, as Docker's default does; start the container with "
               "--security-opt seccomp=seccomp.json and the other options in containers.md";
    return "a container, a chroot or a limit forbids them; allow nested user namespaces there, or "
           "raise the sysctl user.max_user_namespaces";
}

/* The line that says most: a fatal one, else the last. */
static struct span telling_line(const char *printed) {
    struct span best = SPAN("it printed nothing");
    for (struct span rest = span_of(printed); rest.len;) {
        struct span line = span_trim(span_cut(&rest, '\n'));
        if (span_starts(line, "bwrap:") || span_starts(line, "vitrine-init:") ||
            span_contains(line, "FATAL") || span_contains(line, "No usable sandbox"))
            return line;
        if (line.len)
            best = line;
    }
    return best;
}

bool diagnose_launch(const char *printed, int status, struct error *err) {
    static const char *const signs[] = {"namespace",         "uid map",      "RTM_NEW",
                                        "No usable sandbox", "make / slave", "sys_chroot",
                                        "set hostname"};
    struct apparmor apparmor = apparmor_read();
    AUTO_FREE char *apparmor_remedy = apparmor_obstacle(&apparmor);
    struct span line = telling_line(printed);
    int shown = line.len < 200 ? (int)line.len : 200;
    if (span_contains(line, "mount proc"))
        return error_set(
            err, ERR_UNAVAILABLE,
            "a sandbox cannot mount its own /proc where a part of this one is covered; "
            "give Docker --security-opt systempaths=unconfined, podman --security-opt "
            "unmask=ALL, or a pod procMount: Unmasked. There is no unsandboxed mode. (%.*s)",
            shown, line.data);
    for (size_t i = 0; i < COUNT(signs); i++)
        if (span_contains(line, signs[i]))
            return error_set(err, ERR_UNAVAILABLE,
                             "the kernel refuses the user namespaces that the sandbox needs: %s. "
                             "There is no unsandboxed mode. (%.*s)",
                             namespace_remedy(apparmor_remedy), shown, line.data);
    if (span_starts(line, "bwrap:") && span_contains(line, "Permission denied"))
        return error_set(err, ERR_UNAVAILABLE,
                         "the sandbox's user cannot read the browser; install it in a folder that "
                         "every user may enter, such as /opt (%.*s)",
                         shown, line.data);
    return error_set(
        err, ERR_UNAVAILABLE,
        "the browser did not start (status %d): %.*s; `vitrine doctor` checks its needs", status,
        shown, line.data);
}
