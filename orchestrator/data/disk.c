#include "orchestrator/data/disk.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/server/sessions/recovery.h"
#include "orchestrator/server/sessions/sessions.h"
#include "orchestrator/wire/ending.h"

#include <errno.h>

#define CHECK_MS 1000

struct disk {
    struct server *server;
    struct timer *timer;
    int64_t reserve_bytes;
    bool full, refilling;
};

int64_t disk_low_bytes(const struct server *server) {
    return server->disk->reserve_bytes / 2;
}

static bool is_short(const struct disk *disk) {
    const struct data_folder *data = &disk->server->data;
    return file_free_bytes(data->fd) < disk_low_bytes(disk->server) ||
           data_folder_reserved(data) < disk->reserve_bytes;
}

/* With a margin, so that the next session does not make it full again. */
static bool can_refill(const struct disk *disk) {
    const struct data_folder *data = &disk->server->data;
    return file_free_bytes(data->fd) >=
           disk->reserve_bytes - data_folder_reserved(data) + disk->reserve_bytes * 3 / 4;
}

static bool refill(void *user, struct error *err) {
    const struct disk *disk = user;
    int fd = disk->server->data.reserve_fd, status = posix_fallocate(fd, 0, disk->reserve_bytes);
    return (status == 0 && ftruncate(fd, disk->reserve_bytes) == 0) ||
           error_set(err, ERR_SYSTEM, "cannot reserve space: %s", strerror(status ?: errno));
}

static void refilled(void *user, const struct error *failure) {
    struct disk *disk = user;
    disk->refilling = false;
    if (failure) {
        log_error("%s", failure->message);
        return;
    }
    disk->full = false;
    log_event("info", json_pack("{ss}", "event", "disk.room"),
              "the disk has room again, and sessions are admitted");
    recovery_retry_seals(disk->server);
}

static void notice_shortage(struct disk *disk) {
    if (disk->full || !is_short(disk))
        return;
    disk->full = true;
    log_event("error", json_pack("{ss}", "event", "disk.full"),
              "sessions are ended and refused: " ENDING_DISK_FULL_MESSAGE);
    for (struct live *live = NULL; (live = sessions_next(disk->server->sessions, live));)
        if (!live->closing)
            live_end(live, ENDING_DISK_FULL, ENDING_DISK_FULL_MESSAGE, NULL);
}

static void check(void *user) {
    struct disk *disk = user;
    notice_shortage(disk);
    if (disk->full && !disk->refilling && can_refill(disk)) {
        disk->refilling = true;
        job_run(disk->server->loop, refill, refilled, disk);
    }
    timer_start(disk->timer, CHECK_MS);
}

bool disk_has_room(const struct server *server, struct error *err) {
    notice_shortage(server->disk);
    return !server->disk->full ||
           error_set(err, ERR_UNAVAILABLE, "no session can start: " ENDING_DISK_FULL_MESSAGE);
}

void disk_make_room(struct server *server, int quarters) {
    notice_shortage(server->disk);
    data_folder_draw(&server->data, server->disk->reserve_bytes * quarters / 4);
}

void disk_start(struct server *server) {
    struct disk *disk = server->disk = memory_new(sizeof *disk);
    struct error err;
    disk->server = server;
    disk->reserve_bytes = json_int_or(server->settings, "reserveMb", 0) * (int64_t)MIB;
    disk->timer = timer_new(server->loop, check, disk);
    if (can_refill(disk) && !refill(disk, &err))
        log_error("%s", err.message);
    timer_start(disk->timer, 0);
}
