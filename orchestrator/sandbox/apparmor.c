#include "orchestrator/sandbox/apparmor.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#include <glob.h>

#define PROFILES "/sys/kernel/security/apparmor/policy/profiles/"

static void read_line(const char *path, char *out, size_t size) {
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    struct error absent;
    if (!file_read_path(path, &text, &absent) ||
        !span_copy(span_trim(bytes_span(&text)), out, size))
        out[0] = '\0';
}

/* Only root may read the list of profiles, but each has a folder that anyone may. */
static void read_mode(const char *profile, char mode[APPARMOR_MODE_SIZE]) {
    AUTO_FREE char *pattern = memory_format(PROFILES "%s.[0-9]*/mode", profile);
    glob_t found = {0};
    mode[0] = '\0';
    if (glob(pattern, 0, NULL, &found) == 0)
        read_line(found.gl_pathv[0], mode, APPARMOR_MODE_SIZE);
    globfree(&found);
}

struct apparmor apparmor_read(void) {
    struct apparmor apparmor = {0};
    char setting[8], mode[APPARMOR_MODE_SIZE], label[sizeof apparmor.enforced_on_caller];
    read_line("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", setting, sizeof setting);
    apparmor.restricts_namespaces = text_equals(setting, "1");
    read_mode("vitrine", apparmor.mode);
    read_mode("unpriv_bwrap", mode);
    apparmor.has_bubblewrap_profile = text_equals(mode, "enforce");
    read_line("/proc/self/attr/apparmor/current", label, sizeof label);
    if (text_ends(label, " (enforce)")) {
        *strrchr(label, ' ') = '\0';
        TEXT_SET(apparmor.enforced_on_caller, label);
    }
    return apparmor;
}

char *apparmor_obstacle(const struct apparmor *apparmor) {
    const char *profile = apparmor->enforced_on_caller;
    if (text_equals(profile, "vitrine") || text_equals(profile, "vitrine-container"))
        return NULL;
    if (profile[0])
        return memory_format("the AppArmor profile %s confines Vitrine; run a container under the "
                             "profile vitrine-container instead (containers.md)",
                             profile);
    if (apparmor->has_bubblewrap_profile)
        return memory_text("AppArmor's profile for bwrap takes from Chromium what it needs, as on "
                           "Ubuntu 25.04; load Vitrine's own profile (installing.md)");
    if (apparmor->restricts_namespaces)
        return memory_text(
            "AppArmor allows user namespaces only under a profile, as on Ubuntu 24.04; load "
            "Vitrine's (installing.md), or run a container under the profile "
            "vitrine-container (containers.md)");
    return NULL;
}
