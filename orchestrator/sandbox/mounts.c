#include "orchestrator/sandbox/mounts.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/sandbox/inside/layout.h"

#include <sys/utsname.h>

#define POLICIES "/etc/chromium/policies" /* Google's builds look in folders of their own */
#define GIB ((size_t)1 << 30)

static void add_at(json_t *arguments, const char *option, const char *from, const char *root,
                   const char *path) {
    ADD(arguments, option, from);
    ADD_FORMAT(arguments, "%s%s", root, path);
}

static void add_scratch(json_t *arguments, const char *path, size_t size) {
    ADD(arguments, "--perms", "0700", "--size");
    ADD_FORMAT(arguments, "%zu", size);
    ADD(arguments, "--tmpfs", path);
}

void mounts_add_copy(json_t *arguments, int fd, const char *root, const char *path) {
    AUTO_FREE char *number = memory_format("%d", fd);
    ADD(arguments, "--perms", "0555");
    add_at(arguments, "--ro-bind-data", number, root, path);
}

/* Chromium formats numbers and dates only for a locale whose translation it finds, and Debian ships
 * those apart. Its English one can stand in, since a headless browser shows hardly any text. */
static void add_translation(json_t *arguments, const char *root, const char *browser_folder,
                            const char *locale) {
    AUTO_FREE char *folder = memory_format("%s/locales", browser_folder);
    AUTO_FREE char *inside = memory_format("%s%s", root, folder);
    AUTO_FREE char *english = memory_format("%s/en-US.pak", folder);
    AUTO_FREE char *language = memory_format("%.*s", (int)strcspn(locale, "-"), locale);
    const char *const names[] = {"en-US", language, locale};
    if (access(english, R_OK) < 0)
        return;
    ADD(arguments, "--tmpfs", inside);
    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_FREE char *path = memory_format("%s/%s.pak", folder, names[i]);
        add_at(arguments, "--ro-bind", access(path, R_OK) == 0 ? path : english, root, path);
    }
    ADD(arguments, "--remount-ro", inside);
}

struct binding {
    json_t *arguments;
    const char *from, *to;
};

static bool bind_entry(void *user, const struct file_entry *entry, struct error *err) {
    (void)err;
    const struct binding *binding = user;
    ADD(binding->arguments, "--ro-bind");
    ADD_FORMAT(binding->arguments, "%s/%s", binding->from, entry->name);
    ADD_FORMAT(binding->arguments, "%s/%s", binding->to, entry->name);
    return true;
}

/* Chromium has to write an index of rule sets beside the manifest. Such an extension gets a scratch
 * folder, in which each of its own files and folders is read-only and cannot be replaced. */
static void add_extension(json_t *arguments, const struct launch_extension *extension,
                          const char *folder) {
    AUTO_FREE char *from = memory_format("%s/%s", folder, extension->name);
    AUTO_FREE char *to = memory_format(SANDBOX_EXTENSIONS "/%s", extension->name);
    if (!extension->has_rule_sets) {
        ADD(arguments, "--ro-bind", from, to);
        return;
    }
    struct error err; /* the browser then finds no manifest, and says so */
    AUTO_FD int fd = open(from, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    add_scratch(arguments, to, 256 * MIB);
    file_walk(fd, 1, bind_entry, &(struct binding){arguments, from, to}, &err);
}

void mounts_add_extensions(json_t *arguments, const struct launch_plan *plan, const char *folder) {
    for (size_t i = 0; i < plan->settings.extension_count; i++)
        add_extension(arguments, &plan->settings.extensions[i], folder);
}

/* Shared libraries, fonts and time zones: no programs, and nothing that describes the machine. */
void mounts_add_libraries(json_t *arguments, const char *root) {
    static const char *const shared[] = {
        "/usr/lib64",
        "/usr/lib/ld-linux-aarch64.so.1",
        "/etc/ld.so.cache",
        "/etc/fonts",
        "/var/cache/fontconfig",
        "/usr/share/fonts",
        "/usr/share/fontconfig",
        "/usr/share/zoneinfo",
        "/usr/share/mime",
        "/usr/lib/locale/C.utf8",
    };
    struct utsname system;
    uname(&system);
    AUTO_FREE char *multiarch = memory_format("/usr/lib/%s-linux-gnu", system.machine);
    const char *libraries = access(multiarch, F_OK) == 0 ? multiarch : "/usr/lib";
    add_at(arguments, "--ro-bind", libraries, root, libraries);
    add_at(arguments, "--symlink", "usr/lib", root, "/lib");
    add_at(arguments, "--symlink", "usr/lib64", root, "/lib64");
    for (size_t i = 0; i < COUNT(shared); i++)
        add_at(arguments, "--ro-bind-try", shared[i], root, shared[i]);
}

void mounts_add_scratch(json_t *arguments) {
    add_scratch(arguments, SANDBOX_PROFILE, GIB);
    add_scratch(arguments, SANDBOX_DOWNLOADS, 2 * GIB);
    add_scratch(arguments, SANDBOX_TMP, GIB);
    add_scratch(arguments, SANDBOX_SHARED, GIB);
}

void mounts_add_certificate_tools(json_t *arguments, const struct launch_plan *plan) {
    if (plan->certutil[0])
        ADD(arguments, "--ro-bind", plan->certutil, SANDBOX_CERTUTIL);
    if (plan->settings.client_certificates) {
        ADD(arguments, "--ro-bind");
        ADD_FORMAT(arguments, "%.*s/pk12util", (int)(strrchr(plan->certutil, '/') - plan->certutil),
                   plan->certutil);
        ADD(arguments, SANDBOX_PK12UTIL);
    }
}

void mounts_add_browser(json_t *arguments, const struct launch_plan *plan, const char *root) {
    AUTO_FREE char *folder = memory_text(plan->chromium);
    *strrchr(folder, '/') = '\0';
    add_at(arguments, "--ro-bind", folder, root, folder);
    if (plan->settings.locale[0])
        add_translation(arguments, root, folder, plan->settings.locale);
    mounts_add_copy(arguments, SANDBOX_FD_POLICIES, root, POLICIES "/managed/vitrine.json");
    add_at(arguments, "--symlink", "../../.." POLICIES, root, "/etc/opt/chrome/policies");
    add_at(arguments, "--symlink", "../../.." POLICIES, root,
           "/etc/opt/chrome_for_testing/policies");
}
