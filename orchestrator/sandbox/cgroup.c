#include "orchestrator/sandbox/cgroup.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#include <errno.h>
#include <sys/xattr.h>

#define SERVER_LEAF "vitrine-server"
#define SESSION_PREFIX "session-"

static char *own_cgroup(const char *mount, const char *membership, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
    if (!file_read_path(membership, &text, err))
        return NULL;
    for (struct span rest = bytes_span(&text); rest.len;) {
        struct span line = span_cut(&rest, '\n');
        if (!span_starts(line, "0::/"))
            continue;
        char *path = memory_format("%s%.*s", mount, (int)line.len - 3, line.data + 3);
        if (text_ends(path, "/" SERVER_LEAF)) /* as with systemd's DelegateSubgroup= */
            *strrchr(path, '/') = '\0';
        return path;
    }
    error_set(err, ERR_UNAVAILABLE, "this machine has no cgroup v2");
    return NULL;
}

static bool has_mark(const char *path, const char *name) {
    char value = 0;
    return getxattr(path, name, &value, 1) == 1 && value == '1';
}

static bool has_controllers(int fd, struct error *err) {
    static const char *const needed[] = {"cpu", "memory", "pids"};
    AUTO_BYTES struct bytes text = {.limit = KIB};
    if (!file_read(fd, "cgroup.controllers", &text, err))
        return error_set(err, ERR_UNAVAILABLE, "it is no cgroup v2");
    for (size_t i = 0; i < COUNT(needed); i++) {
        bool found = false;
        for (struct span rest = span_trim(bytes_span(&text)); rest.len && !found;)
            found = span_equals(span_cut(&rest, ' '), needed[i]);
        if (!found)
            return error_set(err, ERR_UNAVAILABLE, "it lacks the %s controller", needed[i]);
    }
    return true;
}

static bool holds_no_other(int fd, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = MIB};
    AUTO_FREE char *own = memory_format("%d\n", getpid());
    if (!file_read(fd, "cgroup.procs", &text, err))
        return false;
    if (text.len && !span_equals(bytes_span(&text), own))
        return error_set(err, ERR_UNAVAILABLE, "other processes are in it");
    return true;
}

static bool is_usable(const char *path, struct error *err) {
    AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || access(path, W_OK) < 0)
        return error_set(err, ERR_UNAVAILABLE, "cannot write in it: %m");
    return has_controllers(fd, err) && holds_no_other(fd, err);
}

char *cgroup_choose(const char *named, const char *mount, const char *membership,
                    struct error *err) {
    AUTO_FREE char *path = named ? memory_text(named) : own_cgroup(mount, membership, err);
    if (!path)
        return NULL;
    if (!named && !has_mark(path, "user.delegate") && !has_mark(path, "trusted.delegate")) {
        error_set(err, ERR_UNAVAILABLE, "no cgroup is delegated");
        return NULL;
    }
    if (is_usable(path, err))
        return memory_text(path);
    error_prefix(err, named ? "correct or remove the setting cgroup, %.300s" : "the cgroup %.300s",
                 path);
    return NULL;
}

char *cgroup_describe(const char *path, const struct error *why_not) {
    return path ? memory_format("cgroup v2, in %s", path)
                : memory_format("a watchdog with rlimits (%s)", why_not->message);
}

static bool write_number(int fd, const char *name, int64_t number, struct error *err) {
    AUTO_FREE char *text = memory_format("%lld", (long long)number);
    return file_write(fd, name, span_of(text), err);
}

int cgroup_take(const char *path, struct error *err) {
    AUTO_FD int root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int leaf = file_make_folder(root, SERVER_LEAF, err);
    if (leaf >= 0 && write_number(leaf, "cgroup.procs", getpid(), err) &&
        file_write(root, "cgroup.subtree_control", SPAN("+cpu +memory +pids"), err))
        return take_fd(&root);
    error_prefix(err, "cannot use the cgroup %.300s; start the server inside it", path);
    return -1;
}

static int open_session(int root_fd, const char *id, struct error *err) {
    AUTO_FREE char *name = memory_format(SESSION_PREFIX "%s", id);
    return file_make_folder(root_fd, name, err);
}

int cgroup_make(int root_fd, const char *id, struct error *err) {
    AUTO_FD int fd = open_session(root_fd, id, err);
    return fd < 0 ? -1 : file_open(fd, "memory.events", O_RDONLY | O_CREAT, err);
}

int cgroup_open(int root_fd, const char *id) {
    AUTO_FREE char *name = memory_format(SESSION_PREFIX "%s", id);
    return openat(root_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool cgroup_add(int root_fd, const char *id, pid_t pid, struct error *err) {
    AUTO_FD int fd = open_session(root_fd, id, err);
    return fd >= 0 && write_number(fd, "cgroup.procs", pid, err);
}

/* The kernel counts threads, and refuses a new one without telling the host. So its ceiling is
 * twice the number at which the watchdog ends the session. */
static bool write_limits(int fd, const struct limits *limits, struct error *err) {
    bool counts_swap = faccessat(fd, "memory.swap.max", F_OK, 0) == 0;
    if (counts_swap && !write_number(fd, "memory.swap.max", 0, err))
        return false;
    return write_number(fd, "memory.max", limits_get(limits, LIMIT_MEMORY), err) &&
           write_number(fd, "pids.max", 2 * limits->processes * LIMITS_THREADS_PER_PROCESS, err) &&
           write_number(fd, "cpu.weight", limits->cpu_share, err);
}

bool cgroup_limit(int root_fd, const char *id, const struct limits *limits, struct error *err) {
    AUTO_FD int fd = open_session(root_fd, id, err);
    if (fd < 0 || !write_limits(fd, limits, err))
        return error_prefix(err, "cannot set the limits of the session's cgroup");
    return true;
}

bool cgroup_remove(int root_fd, const char *id) {
    AUTO_FREE char *name = memory_format(SESSION_PREFIX "%s", id);
    return unlinkat(root_fd, name, AT_REMOVEDIR) == 0 || errno == ENOENT;
}

static bool remove_if_empty(void *user, const struct file_entry *entry, struct error *err) {
    (void)user;
    (void)err;
    if (text_starts(entry->name, SESSION_PREFIX))
        unlinkat(entry->dir_fd, entry->name, AT_REMOVEDIR);
    return true;
}

void cgroup_remove_empty(int root_fd) {
    struct error err;
    file_walk(root_fd, 1, remove_if_empty, NULL, &err);
}

/* A kill with no "oom" was for a limit further up, such as the machine's. */
enum cgroup_memory cgroup_read_memory(int events_fd) {
    char text[512] = {0};
    if (events_fd < 0 || pread(events_fd, text, sizeof text - 1, 0) <= 0)
        return CGROUP_MEMORY_UNKNOWN;
    const char *reached = strstr(text, "\noom "), *killed = strstr(text, "\noom_kill ");
    if (!reached || !killed)
        return CGROUP_MEMORY_UNKNOWN;
    return text_starts(reached, "\noom 0") || text_starts(killed, "\noom_kill 0")
               ? CGROUP_MEMORY_WITHIN
               : CGROUP_MEMORY_KILLED;
}

bool cgroup_ran_out_of_memory(int root_fd, const char *id) {
    struct error err;
    AUTO_FREE char *path = memory_format(SESSION_PREFIX "%s/memory.events", id);
    AUTO_FD int fd = file_open(root_fd, path, O_RDONLY, &err);
    return cgroup_read_memory(fd) == CGROUP_MEMORY_KILLED;
}

int cgroup_open_own(const char *mount, const char *membership) {
    struct error none;
    AUTO_FREE char *path = own_cgroup(mount, membership, &none);
    return path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

/* The number after `key` at the start of a line, or 0. */
static int64_t read_number(int fd, const char *name, const char *key) {
    AUTO_BYTES struct bytes text = {.limit = 64 * KIB};
    struct error absent;
    int64_t number = 0;
    if (fd < 0 || !file_read(fd, name, &text, &absent))
        return 0;
    for (struct span rest = bytes_span(&text); rest.len;) {
        struct span line = span_cut(&rest, '\n');
        if (span_starts(line, key))
            return text_to_number(span_from(line, strlen(key)), 0, INT64_MAX, &number) ? number : 0;
    }
    return 0;
}

bool cgroup_ran_out_of_tasks(int root_fd, const char *id) {
    AUTO_FREE char *path = memory_format(SESSION_PREFIX "%s/pids.events", id);
    return read_number(root_fd, path, "max ") > 0;
}

bool cgroup_is_killed_whole(int fd) {
    return read_number(fd, "memory.oom.group", "") == 1;
}

int64_t cgroup_memory_limit(int fd) {
    return read_number(fd, "memory.max", "");
}

int64_t cgroup_memory_held(int fd) {
    static const char *const caches[] = {"active_file ", "inactive_file ", "slab_reclaimable "};
    int64_t bytes = read_number(fd, "memory.current", "");
    for (size_t i = 0; i < COUNT(caches); i++)
        bytes -= read_number(fd, "memory.stat", caches[i]);
    return bytes;
}

bool cgroup_check_kills(int fd, struct error *err) {
    return !cgroup_is_killed_whole(fd) || cgroup_memory_limit(fd) ||
           error_set(err, ERR_UNAVAILABLE,
                     "when the machine runs out of memory, the kernel will kill the server and all "
                     "its sessions together (memory.oom.group); give the container a memory limit, "
                     "so that the server can end one browser in time, or set the kubelet's "
                     "singleProcessOOMKill");
}
