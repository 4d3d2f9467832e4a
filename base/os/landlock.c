#include "base/os/landlock.h"

#include "base/memory.h"
#include "base/os/process.h"
#include "base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <libgen.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Older kernel headers lack these. */
#define RIGHT_REFER (1ULL << 13)
#define RIGHT_TRUNCATE (1ULL << 14)

#define READING (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define WRITING                                                                                   \
    (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR |                              \
     LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | \
     RIGHT_REFER | RIGHT_TRUNCATE)

/* The list never has all of /etc or /usr, where the server's settings and data may be. */
static const char *const system_paths[] = {
    "/proc",
    "/proc/self/exe", /* a crash report names its frames from it */
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/usr/share/zoneinfo",
    "/usr/lib/locale",
    /* Name look-ups. The folders are those into which resolv.conf may be a link. */
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/host.conf",
    "/etc/nsswitch.conf",
    "/etc/gai.conf",
    "/run/systemd/resolve",
    "/run/resolvconf",
    /* TLS */
    "/etc/ssl/openssl.cnf",
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust/extracted",
    "/etc/ca-certificates/extracted",
    "/usr/share/ca-certificates",
    "/usr/local/share/ca-certificates",
    /* libmagic */
    "/etc/magic",
    "/usr/lib/file",
    "/usr/share/file",
    "/usr/share/misc/magic.mgc",
};

struct ruleset {
    int fd;
    const int *folders;
    size_t count;
};

int landlock_version(void) {
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    return version < 0 && (errno == ENOSYS || errno == EOPNOTSUPP) ? 0 : (int)version;
}

static bool landlock_error(struct error *err) {
    return error_set(err, ERR_UNAVAILABLE,
                     "cannot set up Landlock (%m); if a container's filter refuses the landlock_* "
                     "calls, allow them");
}

static bool grant(const struct ruleset *rules, int fd, uint64_t rights, struct error *err) {
    struct landlock_path_beneath_attr rule = {.allowed_access = rights, .parent_fd = fd};
    return syscall(SYS_landlock_add_rule, rules->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 ||
           landlock_error(err);
}

/* The path ends with a slash. It is empty for a descriptor that is not open. */
static const char *folder_path(int fd, struct path *out) {
    AUTO_FREE char *link = memory_format("/proc/self/fd/%d", fd);
    ssize_t len = readlink(link, out->text, sizeof out->text - 2);
    text_copy(out->text + (len > 0 ? len : 0), 2, len > 0 ? "/" : "");
    return out->text;
}

/* A right holds for everything below its folder. So a system folder must not hold the data folder,
 * or the process could read other sessions' files. */
static bool grant_system(const struct ruleset *rules, const char *path, struct error *err) {
    AUTO_FD int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return true;
    if (!S_ISDIR(status.st_mode))
        return grant(rules, fd, LANDLOCK_ACCESS_FS_READ_FILE, err);
    struct path outer, inner;
    folder_path(fd, &outer);
    for (size_t i = 0; i < rules->count; i++)
        if (text_starts(folder_path(rules->folders[i], &inner), outer.text))
            return error_set(err, ERR_UNAVAILABLE,
                             "the data folder lies below %.200s, which confined programs can read; "
                             "move it elsewhere",
                             outer.text);
    return grant(rules, fd, READING, err);
}

/* libcurl and the NSS modules are loaded on first use, from beside the C library. */
static bool grant_libraries(const struct ruleset *rules, struct error *err) {
    Dl_info library;
    if (!dladdr(gnu_get_libc_version(), &library))
        return error_set(err, ERR_SYSTEM, "cannot find the folder of the C library");
    AUTO_FREE char *path = memory_text(library.dli_fname);
    return grant_system(rules, dirname(path), err);
}

bool landlock_restrict(const int *folders, size_t count, bool writable, struct error *err) {
    struct stat threads; /* a folder has two links, and one for each folder in it */
    if (stat("/proc/self/task", &threads) < 0 || threads.st_nlink != 3)
        return error_set(err, ERR_SYSTEM, "cannot confine a process that may have other threads");
    int version = landlock_version();
    if (version <= 0)
        return version == 0 || landlock_error(err);
    uint64_t known =
        (RIGHT_REFER - 1) | (version >= 2 ? RIGHT_REFER : 0) | (version >= 3 ? RIGHT_TRUNCATE : 0);
    struct landlock_ruleset_attr handled = {.handled_access_fs = known};
    AUTO_FD int fd = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    struct ruleset rules = {fd, folders, count};
    if (fd < 0)
        return landlock_error(err);
    if (!grant_libraries(&rules, err))
        return false;
    for (size_t i = 0; i < COUNT(system_paths); i++)
        if (!grant_system(&rules, system_paths[i], err))
            return false;
    uint64_t rights = (READING | (writable ? WRITING : 0)) & known;
    for (size_t i = 0; i < count; i++)
        if (folders[i] >= 0 && !grant(&rules, folders[i], rights, err))
            return false;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        syscall(SYS_landlock_restrict_self, fd, 0) < 0)
        return landlock_error(err);
    return true;
}
