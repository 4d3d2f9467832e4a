#include "orchestrator/session/syncing.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "recorder/evidence/bag.h"

#define INTERVAL_MS 1000
#define LOOKS_AFTER_CHANGE 3 /* the recorder writes a frame some time after it gets it */
#define ROOM_LOOK_MS 10
#define ROOM_WAIT_MS 5000 /* the server may be gone, or its reserve used up */

static const char *const records[] = {BAG_ACTIONS, BAG_VIDEO};

struct syncing {
    struct session *session;
    struct timer *timer;
    int looks_left;
    bool busy;
    struct timer *room;
    int64_t room_until_steady_ms;
    void (*on_room)(void *session);
    /* The job's own, while `busy`. */
    bool folders_synced, grew;
    off_t synced_sizes[COUNT(records)];
};

static bool sync_record(struct syncing *syncing, size_t index, struct error *err) {
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, records[index], O_RDONLY, err);
    if (fd < 0)
        return false;
    off_t size = lseek(fd, 0, SEEK_END);
    if (size == syncing->synced_sizes[index])
        return true;
    syncing->synced_sizes[index] = size;
    syncing->grew = true;
    return fdatasync(fd) == 0 || error_set(err, ERR_SYSTEM, "cannot write %s: %m", records[index]);
}

static bool sync_records(void *user, struct error *err) {
    struct syncing *syncing = user;
    syncing->grew = false;
    for (size_t i = 0; i < COUNT(records); i++)
        if (!sync_record(syncing, i, err))
            return false;
    if (!syncing->folders_synced)
        syncing->folders_synced = file_sync(SESSION_FOLDER_FD, BAG_DATA, O_DIRECTORY, err) &&
                                  file_sync(SESSION_FOLDER_FD, ".", O_DIRECTORY, err);
    return syncing->folders_synced;
}

static void synced(void *user, const struct error *failure) {
    struct syncing *syncing = user;
    syncing->busy = false;
    if (failure)
        session_end(syncing->session, "logFailed", failure->message, NULL);
    else if (syncing->grew && !syncing->looks_left)
        syncing_note_change(syncing);
}

static void look(void *user) {
    struct syncing *syncing = user;
    if (syncing->session->state == SESSION_ENDED) /* the seal syncs the rest */
        return;
    if (!syncing->busy) {
        syncing->busy = true;
        syncing->looks_left--;
        job_run(syncing->session->loop, sync_records, synced, syncing);
    }
    if (syncing->looks_left)
        timer_start(syncing->timer, INTERVAL_MS);
}

void syncing_note_change(struct syncing *syncing) {
    syncing->looks_left = LOOKS_AFTER_CHANGE;
    timer_ensure(syncing->timer, INTERVAL_MS);
}

bool syncing_blames_disk(const struct session *session, const char *reason) {
    static const char *const failures[] = {"logFailed", "recorderCrashed", "launchFailed", NULL};
    return text_listed(reason, failures) &&
           file_free_bytes(SESSION_FOLDER_FD) < json_int_or(session->terms, "diskLowBytes", 0);
}

/* The server makes twice this much room, of which other sessions take some. */
static void look_for_room(void *user) {
    struct syncing *syncing = user;
    int64_t wanted_bytes = json_int_or(syncing->session->terms, "diskLowBytes", 0) / 4;
    if (file_free_bytes(SESSION_FOLDER_FD) < wanted_bytes &&
        clock_steady_ms() < syncing->room_until_steady_ms)
        timer_start(syncing->room, ROOM_LOOK_MS);
    else
        syncing->on_room(syncing->session);
}

void syncing_await_room(struct syncing *syncing, void (*on_room)(void *session)) {
    syncing->on_room = on_room;
    syncing->room_until_steady_ms = clock_steady_ms() + ROOM_WAIT_MS;
    look_for_room(syncing);
}

struct syncing *syncing_new(struct session *session) {
    struct syncing *syncing = memory_new(sizeof *syncing);
    syncing->session = session;
    syncing->timer = timer_new(session->loop, look, syncing);
    timer_unref(syncing->timer);
    syncing->room = timer_new(session->loop, look_for_room, syncing);
    return syncing;
}

void syncing_free(struct syncing *syncing) {
    timer_free(syncing->timer);
    timer_free(syncing->room);
    free(syncing);
}
