#include "orchestrator/server/hosts/swap_out.h"

#include "base/memory.h"
#include "base/os/file.h"

#include <stdatomic.h>
#include <sys/sysinfo.h>

#define STEP "4M" /* a session that wakes loses no more than this */
#define LEFT_BYTES ((int64_t)(4 * MIB))

struct swap_out {
    int cgroup_fd;
    atomic_bool is_ended;
    bool is_done;
};

/* Going on until the kernel gives up would also drop programs' code, which other sessions share. */
static bool holds_much(int cgroup_fd) {
    AUTO_BYTES struct bytes stat = {.limit = 16 * KIB};
    struct error err;
    return file_read(cgroup_fd, "memory.stat", &stat, &err) &&
           span_starts(bytes_span(&stat), "anon ") &&
           strtoll(stat.data + strlen("anon "), NULL, 10) > LEFT_BYTES;
}

/* memory.reclaim needs Linux 5.19, and fails once it finds nothing more. */
static bool reclaim(void *user, struct error *err) {
    struct swap_out *swap_out = user;
    int fd = swap_out->cgroup_fd;
    AUTO_BYTES struct bytes limit = {.limit = 64};
    if (!file_read(fd, "memory.max", &limit, err) ||
        !file_write(fd, "memory.swap.max", bytes_span(&limit), err))
        return false;
    while (!swap_out->is_ended && holds_much(fd) &&
           file_write(fd, "memory.reclaim", SPAN(STEP), err))
        continue;
    return file_write(fd, "memory.swap.max", SPAN("0"), err);
}

/* A failure means that the session has gone, or that the kernel does not count swap. */
static void on_reclaimed(void *user, const struct error *failure) {
    (void)failure;
    struct swap_out *swap_out = user;
    drop_fd(&swap_out->cgroup_fd);
    swap_out->is_done = true;
    if (swap_out->is_ended)
        free(swap_out);
}

struct swap_out *swap_out_begin(struct serial *jobs, int cgroup_fd) {
    AUTO_FD int fd = cgroup_fd;
    struct sysinfo machine;
    if (fd < 0 || sysinfo(&machine) < 0 || !machine.freeswap)
        return NULL;
    struct swap_out *swap_out = memory_new(sizeof *swap_out);
    swap_out->cgroup_fd = take_fd(&fd);
    serial_run(jobs, reclaim, on_reclaimed, swap_out);
    return swap_out;
}

void swap_out_end(struct swap_out **swap_out) {
    if (*swap_out && (*swap_out)->is_done)
        free(*swap_out);
    else if (*swap_out)
        (*swap_out)->is_ended = true;
    *swap_out = NULL;
}
