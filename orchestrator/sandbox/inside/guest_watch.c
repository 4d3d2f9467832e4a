#include "orchestrator/sandbox/inside/guest_watch.h"

#include "base/memory.h"
#include "orchestrator/sandbox/inside/layout.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

static bool report(int reports_fd, enum report_kind kind, uint32_t value) {
    return write(reports_fd, &(struct report){kind, value}, sizeof(struct report)) > 0;
}

static int64_t wall_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The host read its clock between the question and the answer. So this moves the guest's clock only
 * as far as it must to agree with that, and a slow answer does no harm. */
bool guest_watch_set_clock(int reports_fd) {
    int64_t asked = wall_ms(), host = 0;
    if (!report(reports_fd, REPORT_CLOCK_WANTED, 0) ||
        read(reports_fd, &host, sizeof host) != sizeof host)
        return false;
    int64_t answered = wall_ms();
    if (host >= asked && host <= answered)
        return true;
    int64_t right = host > answered ? host : host + answered - asked;
    return clock_settime(CLOCK_REALTIME,
                         &(struct timespec){right / 1000, right % 1000 * 1000000}) == 0;
}

static bool has_killed_for_memory(void) {
    char text[16 * KIB] = {0};
    AUTO_FD int fd = open("/proc/vmstat", O_RDONLY | O_CLOEXEC);
    size_t len = 0;
    for (ssize_t got; (got = read(fd, text + len, sizeof text - 1 - len)) > 0;)
        len += (size_t)got;
    return strstr(text, "\noom_kill ") && !strstr(text, "\noom_kill 0\n");
}

/* The kernel's own threads have no program. A folder has two links, and one for each folder in it.
 */
static void report_processes(int reports_fd) {
    uint32_t processes = 0, threads = 0;
    DIR *all = opendir("/proc");
    for (const struct dirent *entry; all && (entry = readdir(all));) {
        AUTO_FREE char *program = memory_format("/proc/%s/exe", entry->d_name);
        AUTO_FREE char *tasks = memory_format("/proc/%s/task", entry->d_name);
        struct stat status;
        if (entry->d_type != DT_DIR || readlink(program, &(char){0}, 1) < 0 ||
            stat(tasks, &status) < 0)
            continue;
        processes++;
        threads += (uint32_t)status.st_nlink - 2;
    }
    if (all)
        closedir(all);
    report(reports_fd, REPORT_PROCESSES, processes);
    report(reports_fd, REPORT_THREADS, threads);
}

void guest_watch_report(int reports_fd) {
    if (has_killed_for_memory())
        report(reports_fd, REPORT_OUT_OF_MEMORY, 0);
    report_processes(reports_fd);
}
