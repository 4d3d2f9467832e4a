#include "orchestrator/session/core/disk_sync.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/session/core/journal.h"
#include "recorder/archive/spool.h"
#include "recorder/evidence/bag.h"

#define INTERVAL_MS 1000
#define ROUNDS_AFTER_CHANGE 3 /* the recorder writes a frame some time after it gets it */

static const char *const records[] = {BAG_ACTIONS, BAG_VIDEO, SPOOL_FILE};

struct disk_sync {
    struct session *session;
    struct timer *timer;
    int rounds_left;
    bool is_busy;
    /* Only the job touches these while `is_busy`. */
    bool are_folders_synced, has_grown;
    off_t synced_sizes[COUNT(records)];
};

static bool sync_record(struct disk_sync *sync, size_t index, struct error *err) {
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, records[index], O_RDONLY, err);
    if (fd < 0) /* a session without an archive has no spool */
        return err->kind == ERR_NOT_FOUND && text_equals(records[index], SPOOL_FILE);
    off_t size = lseek(fd, 0, SEEK_END);
    if (size == sync->synced_sizes[index])
        return true;
    sync->synced_sizes[index] = size;
    sync->has_grown = true;
    if (fdatasync(fd) < 0)
        return error_set(err, ERR_SYSTEM, "cannot write %s: %m", records[index]);
    return true;
}

static bool sync_records(void *user, struct error *err) {
    struct disk_sync *sync = user;
    sync->has_grown = false;
    for (size_t i = 0; i < COUNT(records); i++)
        if (!sync_record(sync, i, err))
            return false;
    if (!sync->are_folders_synced)
        sync->are_folders_synced = file_sync(SESSION_FOLDER_FD, BAG_DATA, O_DIRECTORY, err) &&
                                   file_sync(SESSION_FOLDER_FD, ".", O_DIRECTORY, err);
    return sync->are_folders_synced;
}

static void on_synced(void *user, const struct error *failure) {
    struct disk_sync *sync = user;
    sync->is_busy = false;
    if (failure)
        session_end(sync->session, "logFailed", failure->message, NULL);
    else if (sync->has_grown && !sync->rounds_left)
        disk_sync_note_change(sync);
}

static void on_round_due(void *user) {
    struct disk_sync *sync = user;
    if (sync->session->state == SESSION_ENDED) /* the seal syncs the rest */
        return;
    if (!sync->is_busy) {
        sync->is_busy = true;
        sync->rounds_left--;
        job_run(sync->session->loop, sync_records, on_synced, sync);
    }
    if (sync->rounds_left)
        timer_start(sync->timer, INTERVAL_MS);
}

void disk_sync_note_change(struct disk_sync *sync) {
    sync->rounds_left = ROUNDS_AFTER_CHANGE;
    timer_ensure(sync->timer, INTERVAL_MS);
}

static void on_entry_logged(void *user, const struct journal_entry *entry) {
    (void)entry;
    disk_sync_note_change(user);
}

struct disk_sync *disk_sync_new(struct session *session) {
    static const struct journal_events events = {.on_entry_logged = on_entry_logged};
    struct disk_sync *sync = memory_new(sizeof *sync);
    sync->session = session;
    sync->timer = timer_new(session->loop, on_round_due, sync);
    timer_unref(sync->timer);
    journal_subscribe(session->journal, &events, sync);
    return sync;
}

static void destroy(void *user) {
    struct disk_sync *sync = user;
    timer_free(sync->timer);
    free(sync);
}

const struct part disk_sync_part = {.free = destroy};
