#include "base/os/footprint.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#define MAX_DEPTH 32

/* "" if it cannot be read. */
static const char *read_start(char *out, size_t size, const char *path) {
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? 0 : read(fd, out, size - 1);
    out[len > 0 ? len : 0] = '\0';
    return out;
}

static const char *read_proc(char *out, size_t size, pid_t pid, const char *name) {
    AUTO_FREE char *path = memory_format("/proc/%d/%s", pid, name);
    return read_start(out, size, path);
}

/* `name` begins with a newline, so that a process cannot forge a field through its own name. */
static int64_t status_field(const char *status, const char *name) {
    const char *at = strstr(status, name);
    return at ? strtoll(at + strlen(name), NULL, 10) : 0;
}

struct footprint footprint_of_process(pid_t pid) {
    enum { FIRST_TIME = 12, LAST_TIME = 15 }; /* of the fields after the name */
    char text[4096];
    struct footprint found = {0};
    struct span rest = span_of(strrchr(read_proc(text, sizeof text, pid, "stat"), ')'));
    for (int field = 0; rest.data && field <= LAST_TIME; field++) {
        int64_t ticks = 0;
        if (text_to_number(span_cut(&rest, ' '), 0, INT64_MAX / 4000, &ticks) &&
            field >= FIRST_TIME)
            found.cpu_ms += ticks * 1000 / sysconf(_SC_CLK_TCK);
    }
    const char *status = read_proc(text, sizeof text, pid, "status");
    found.shared_bytes = 1024 * status_field(status, "\nRssShmem:");
    found.memory_bytes = found.shared_bytes + 1024 * (status_field(status, "\nRssAnon:") +
                                                      status_field(status, "\nVmSwap:"));
    found.threads = status_field(status, "\nThreads:");
    found.processes = found.threads > 0;
    return found;
}

/* The kernel lists children by the thread that made them. */
static void add_tree(pid_t pid, int depth, struct footprint *sum) {
    struct footprint own = footprint_of_process(pid);
    sum->cpu_ms += own.cpu_ms;
    sum->memory_bytes += own.memory_bytes;
    sum->shared_bytes += own.shared_bytes;
    if (own.processes && sum->processes < FOOTPRINT_MAX_PIDS)
        sum->pids[sum->processes] = pid;
    sum->processes += own.processes;
    sum->threads += own.threads;
    AUTO_FREE char *path = memory_format("/proc/%d/task", pid);
    DIR *threads = depth ? opendir(path) : NULL;
    if (!threads)
        return;
    for (const struct dirent *thread; (thread = readdir(threads));) {
        char children[4096];
        AUTO_FREE char *name = memory_format("task/%s/children", thread->d_name);
        if (thread->d_name[0] == '.')
            continue;
        for (struct span rest = span_of(read_proc(children, sizeof children, pid, name));
             rest.len;) {
            int64_t child = 0;
            if (text_to_number(span_cut(&rest, ' '), 1, INT32_MAX, &child) && rest.data)
                add_tree((pid_t)child, depth - 1, sum);
        }
    }
    closedir(threads);
}

struct footprint footprint_of_tree(pid_t pid) {
    struct footprint sum = {0};
    add_tree(pid, MAX_DEPTH, &sum);
    return sum;
}

int64_t footprint_of_machine(void) {
    char text[4096];
    read_start(text, sizeof text, "/proc/meminfo");
    return 1024 * (status_field(text, "\nAnonPages:") + status_field(text, "\nShmem:"));
}
