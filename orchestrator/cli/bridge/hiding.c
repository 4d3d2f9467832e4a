#include "orchestrator/cli/bridge/hiding.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/cli/bridge/key_folders.h"
#include "orchestrator/cli/bridge/mounts.h"
#include "orchestrator/cli/output.h"

#include <dirent.h>
#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define MAP_LIMIT (16 * KIB)

/* These three return errno, or 0. The kernel takes such a file in one write. */
static int write_setting(pid_t pid, const char *name, struct span text) {
    AUTO_FREE char *path = memory_format("/proc/%d/%s", pid, name);
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text.data, text.len) >= 0 ? 0 : errno;
}

/* Root keeps every id that exists here, and with them its right to other users' files. */
static int map_all(pid_t pid, const char *name) {
    AUTO_FREE char *path = memory_format("/proc/self/%s", name);
    AUTO_BYTES struct bytes ours = {.limit = MAP_LIMIT}, same = {.limit = MAP_LIMIT};
    struct error err;
    if (!file_read_path(path, &ours, &err))
        return EIO;
    for (struct span rest = bytes_span(&ours); rest.len;) {
        struct span line = span_trim(span_cut(&rest, '\n')), first = span_cut(&line, ' ');
        line = span_trim(line);
        span_cut(&line, ' ');
        bytes_format(&same, &err, "%.*s %.*s %.*s\n", (int)first.len, first.data, (int)first.len,
                     first.data, (int)line.len, line.data);
    }
    return write_setting(pid, name, bytes_span(&same));
}

static int map_ids(pid_t pid) {
    AUTO_FREE char *user = memory_format("%u %u 1", geteuid(), geteuid());
    AUTO_FREE char *group = memory_format("%u %u 1", getegid(), getegid());
    int cause = map_all(pid, "uid_map") ? write_setting(pid, "uid_map", span_of(user)) : 0;
    if (cause || !map_all(pid, "gid_map"))
        return cause;
    return write_setting(pid, "setgroups", SPAN("deny"))
               ?: write_setting(pid, "gid_map", span_of(group));
}

static int status_of(pid_t child) {
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
}

/* Only a process that stays outside may map more than one id. Returns errno, or 0. */
static int enter_namespaces(void) {
    int entered[2];
    pid_t self = getpid();
    if (pipe2(entered, O_CLOEXEC) < 0)
        return errno;
    pid_t mapper = fork();
    if (mapper == 0) {
        close(entered[1]);
        _exit(read(entered[0], &(char){0}, 1) == 1 ? map_ids(self) : 0);
    }
    bool ok =
        mapper > 0 && unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write(entered[1], "", 1) == 1;
    int cause = ok ? 0 : errno;
    close(entered[0]);
    close(entered[1]);
    int mapping = status_of(mapper);
    return cause ?: mapping;
}

static bool can_enter_namespaces(void) {
    pid_t trial = fork();
    if (trial == 0)
        _exit(enter_namespaces());
    return status_of(trial) == 0;
}

/* A path that is missing may lie in a folder that is covered already, so that is no failure. */
static bool cover(const char *path, struct error *err) {
    struct stat status;
    int result = stat(path, &status);
    if (result == 0 && S_ISDIR(status.st_mode))
        result = mount("vitrine", path, "tmpfs", MS_RDONLY, "mode=0555");
    else if (result == 0)
        result = mount("/dev/null", path, NULL, MS_BIND, NULL);
    if (result == 0 || errno == ENOENT)
        return true;
    return error_set(err, ERR_UNAVAILABLE, "cannot cover %.200s: %m", path);
}

/* Otherwise a command that runs as root could read the data folder from its block device. */
static bool cover_disks(struct error *err) {
    DIR *devices = opendir("/dev");
    bool ok = devices || error_set(err, ERR_SYSTEM, "cannot read /dev: %m");
    for (struct dirent *entry; devices && ok && (entry = readdir(devices));) {
        AUTO_FREE char *path = memory_format("/dev/%s", entry->d_name);
        ok = entry->d_type != DT_BLK || access(path, R_OK) < 0 || cover(path, err);
    }
    if (devices)
        closedir(devices);
    return ok;
}

/* A folder that was opened outside still leads to everything as it is outside. */
static bool close_inherited_folders(struct error *err) {
    DIR *open_files = opendir("/proc/self/fd");
    if (!open_files)
        return error_set(err, ERR_SYSTEM, "cannot read /proc/self/fd: %m");
    int64_t fd;
    struct stat status;
    for (struct dirent *entry; (entry = readdir(open_files));)
        if (text_to_number(span_of(entry->d_name), 0, INT32_MAX, &fd) && fd != dirfd(open_files) &&
            fstat((int)fd, &status) == 0 && S_ISDIR(status.st_mode))
            close((int)fd);
    closedir(open_files);
    return true;
}

/* No program that starts from here can lift a cover, or look into this process, even as root. In a
 * further namespace of its own, the kernel locks the covers. */
static bool limit_programs(struct error *err) {
    return (prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN) == 0 &&
            prctl(PR_CAPBSET_DROP, CAP_SYS_PTRACE) == 0) ||
           error_set(err, ERR_SYSTEM, "cannot give up privileges: %m");
}

static bool hide(json_t *paths, struct error *err) {
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *path;
    json_t *unused;
    json_object_foreach (paths, path, unused)
        if (mounts_below(here ?: "", path))
            return error_set(err, ERR_INVALID,
                             "the current folder is in %.200s; start from another", path);
    int cause = enter_namespaces();
    if (cause)
        return error_set(err, ERR_UNAVAILABLE,
                         "the kernel refuses a user namespace (%s); allow those as for the server "
                         "(`vitrine doctor` says how)",
                         strerror(cause));
    json_object_foreach (paths, path, unused)
        if (!cover(path, err))
            return false;
    return cover_disks(err) && close_inherited_folders(err) && limit_programs(err);
}

bool hiding_begin(struct error *err) {
    signal(SIGCHLD, SIG_DFL);
    json_auto_t *paths = key_folders_find(err);
    /* As in a container whose server is elsewhere. */
    if (paths && !json_object_size(paths) && !can_enter_namespaces())
        output_line(stderr, "vitrine run: there is no data folder here to hide. Without user "
                            "namespaces, the command can find VITRINE_API_KEY in other processes");
    else if (!paths || !hide(paths, err))
        return error_set(err, err->kind,
                         "cannot hide the server's keys from the command: %s, or pass --unconfined "
                         "if the command may read them",
                         err->message);
    return prctl(PR_SET_DUMPABLE, 0) == 0 ||
           error_set(err, ERR_SYSTEM, "cannot close this process to others: %m");
}
