#include "orchestrator/server/hosts/memory_guard.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/footprint.h"
#include "base/text.h"
#include "orchestrator/sandbox/cgroup.h"
#include "orchestrator/sandbox/inside/layout.h"

#include <sys/param.h>
#include <sys/statfs.h>

#define INTERVAL_MS 100
#define MIN_MARGIN (256 * (int64_t)MIB) /* about what a page can allocate in that time */
#define FREEING_MS 5000 /* a host keeps a dead browser's scratch folders while it saves them */

struct memory_guard {
    int cgroup_fd;
    struct timer *timer;
    int64_t killed_steady_ms, killed_at_bytes;
};

struct sandbox_use {
    pid_t pid;
    int64_t bytes;
};

/* Returns the parent of a process that has the name, or else 0. */
static pid_t parent_if_named(pid_t pid, const char *name) {
    AUTO_FREE char *path = memory_format("/proc/%d/stat", pid);
    AUTO_FREE char *start = memory_format("%d (%s) ", pid, name);
    AUTO_BYTES struct bytes text = {.limit = 4 * KIB};
    struct error gone;
    if (!file_read_path(path, &text, &gone) || !span_starts(bytes_span(&text), start))
        return 0;
    struct span rest = span_from(bytes_span(&text), strlen(start));
    int64_t parent = 0;
    span_cut(&rest, ' '); /* its state */
    return text_to_number(span_cut(&rest, ' '), 1, INT32_MAX, &parent) ? (pid_t)parent : 0;
}

/* Files in these folders are memory too, which no process shows as its own. */
static int64_t scratch_bytes(pid_t inside) {
    static const char *const folders[] = {SANDBOX_PROFILE, SANDBOX_DOWNLOADS, SANDBOX_TMP};
    int64_t bytes = 0;
    for (size_t i = 0; i < COUNT(folders); i++) {
        AUTO_FREE char *path = memory_format("/proc/%d/root%s", inside, folders[i]);
        struct statfs space;
        if (statfs(path, &space) == 0)
            bytes += (int64_t)(space.f_blocks - space.f_bfree) * space.f_bsize;
    }
    return bytes;
}

static bool weigh_sandboxes(void *user, const struct file_entry *entry, struct error *err) {
    struct sandbox_use *largest = user;
    AUTO_BYTES struct bytes text = {.limit = MIB};
    if (!text_equals(entry->name, "cgroup.procs") ||
        !file_read(entry->dir_fd, entry->name, &text, err))
        return true;
    for (struct span rest = bytes_span(&text); rest.len;) {
        int64_t pid = 0;
        if (!text_to_number(span_cut(&rest, '\n'), 1, INT32_MAX, &pid) ||
            !parent_if_named(parent_if_named((pid_t)pid, "bwrap"), "vitrine-host"))
            continue;
        struct footprint tree = footprint_of_tree((pid_t)pid);
        int64_t bytes = tree.memory_bytes + scratch_bytes(tree.pids[1]);
        if (bytes > largest->bytes)
            *largest = (struct sandbox_use){(pid_t)pid, bytes};
    }
    return true;
}

static void kill_largest(const struct memory_guard *guard, int64_t limit) {
    struct sandbox_use largest = {0};
    struct error err;
    file_walk(guard->cgroup_fd, 2, weigh_sandboxes, &largest, &err);
    if (largest.pid && kill(largest.pid, SIGKILL) == 0)
        log_error(
            "killed the largest browser, of %lld MiB, because the container is near its limit "
            "of %lld MiB; raise that limit, or lower maxSessions or limits.memoryMb",
            (long long)(largest.bytes / (int64_t)MIB), (long long)(limit / (int64_t)MIB));
}

static void on_time(void *user) {
    struct memory_guard *guard = user;
    timer_start(guard->timer, INTERVAL_MS);
    int64_t limit = cgroup_memory_limit(guard->cgroup_fd); /* a pod can be resized */
    int64_t margin = MIN(MAX(limit / 10, MIN_MARGIN), limit / 2);
    int64_t held = cgroup_memory_held(guard->cgroup_fd);
    if (!limit || held < limit - margin)
        return;
    bool is_freeing = guard->killed_at_bytes && held < guard->killed_at_bytes + margin / 2 &&
                      clock_steady_ms() < guard->killed_steady_ms + FREEING_MS;
    if (is_freeing)
        return;
    kill_largest(guard, limit);
    guard->killed_steady_ms = clock_steady_ms();
    guard->killed_at_bytes = held;
}

void memory_guard_start(uv_loop_t *loop) {
    AUTO_FD int fd = cgroup_open_own(CGROUP_MOUNT, CGROUP_MEMBERSHIP);
    struct error err;
    if (!cgroup_is_killed_whole(fd))
        return;
    if (!cgroup_check_kills(fd, &err))
        log_error("%s", err.message);
    struct memory_guard *guard = memory_new(sizeof *guard);
    guard->cgroup_fd = take_fd(&fd);
    guard->timer = timer_new(loop, on_time, guard);
    timer_unref(guard->timer);
    timer_start(guard->timer, INTERVAL_MS);
}
