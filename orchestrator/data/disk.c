#include "orchestrator/data/disk.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/loop.h"
#include "base/subscribers.h"
#include "orchestrator/wire/ending.h"

#include <errno.h>

#define CHECK_MS 1000

struct disk {
    uv_loop_t *loop;
    const struct data_folder *data;
    struct subscribers subscribers;
    struct timer *timer;
    int64_t reserve_bytes;
    bool full, refilling;
};

int64_t disk_low_bytes(const struct disk *disk) {
    return disk->reserve_bytes / 2;
}

static bool is_short(const struct disk *disk) {
    return file_free_bytes(disk->data->fd) < disk_low_bytes(disk) ||
           data_folder_reserved(disk->data) < disk->reserve_bytes;
}

/* This asks for a margin, so that the next session does not fill the disk again at once. */
static bool can_refill(const struct disk *disk) {
    int64_t lacking = disk->reserve_bytes - data_folder_reserved(disk->data);
    return file_free_bytes(disk->data->fd) >= lacking + disk->reserve_bytes * 3 / 4;
}

static bool refill(void *user, struct error *err) {
    const struct disk *disk = user;
    int status = posix_fallocate(disk->data->reserve_fd, 0, disk->reserve_bytes);
    if (status == 0 && ftruncate(disk->data->reserve_fd, disk->reserve_bytes) == 0)
        return true;
    return error_set(err, ERR_SYSTEM, "cannot reserve space: %s", strerror(status ?: errno));
}

static void on_refilled(void *user, const struct error *failure) {
    struct disk *disk = user;
    disk->refilling = false;
    if (failure) {
        log_error("%s", failure->message);
        return;
    }
    disk->full = false;
    log_event("info", json_pack("{ss}", "event", "disk.room"),
              "the disk has room again, and sessions are admitted");
    SUBSCRIBERS_EMIT(&disk->subscribers, disk_events, on_room);
}

static void notice_shortage(struct disk *disk) {
    if (disk->full || !is_short(disk))
        return;
    disk->full = true;
    log_event("error", json_pack("{ss}", "event", "disk.full"),
              "sessions are ended and refused: " ENDING_DISK_FULL_MESSAGE);
    SUBSCRIBERS_EMIT(&disk->subscribers, disk_events, on_full);
}

static void on_check_due(void *user) {
    struct disk *disk = user;
    notice_shortage(disk);
    if (disk->full && !disk->refilling && can_refill(disk)) {
        disk->refilling = true;
        job_run(disk->loop, refill, on_refilled, disk);
    }
    timer_start(disk->timer, CHECK_MS);
}

bool disk_has_room(struct disk *disk, struct error *err) {
    notice_shortage(disk);
    return !disk->full ||
           error_set(err, ERR_UNAVAILABLE, "no session can start: " ENDING_DISK_FULL_MESSAGE);
}

void disk_make_room(struct disk *disk, int quarters) {
    notice_shortage(disk);
    data_folder_draw(disk->data, disk->reserve_bytes * quarters / 4);
}

void disk_subscribe(struct disk *disk, const struct disk_events *events, void *user) {
    subscribers_add(&disk->subscribers, events, user);
}

struct disk *disk_new(uv_loop_t *loop, const struct data_folder *data, int64_t reserve_mb) {
    struct disk *disk = memory_new(sizeof *disk);
    *disk = (struct disk){.loop = loop,
                          .data = data,
                          .timer = timer_new(loop, on_check_due, disk),
                          .reserve_bytes = reserve_mb * (int64_t)MIB};
    struct error err;
    if (can_refill(disk) && !refill(disk, &err))
        log_error("%s", err.message);
    timer_start(disk->timer, 0);
    return disk;
}
