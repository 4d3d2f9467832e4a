#include "orchestrator/session/video/recording.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/session/core/journal.h"
#include "recorder/evidence/bag.h"

#include <sys/file.h>

struct recording {
    struct session *session;
    struct frame_queue *frames;
    struct disk_sync *sync;
    struct video *video; /* NULL without video, and once the recorder has gone */
    struct video_size canvas;
    int64_t behind_since_ms; /* 0 while the recorder keeps up */
    int64_t recorded_number;
    /* Frames that could not be decoded, were held back, were due while the recorder was behind, or
     * came late from an overloaded browser. */
    int64_t dropped;
    struct subscribers subscribers;
};

void recording_subscribe(struct recording *recording, const struct recording_events *events,
                         void *user) {
    subscribers_add(&recording->subscribers, events, user);
}

bool recording_is_on(const struct recording *recording) {
    return recording->video != NULL;
}

struct video_size recording_canvas(const struct recording *recording) {
    return recording->canvas;
}

void recording_count_dropped(struct recording *recording) {
    if (recording->video)
        recording->dropped++;
}

static int64_t dropped_frames(const struct recording *recording) {
    if (!recording->behind_since_ms)
        return recording->dropped;
    int64_t behind_ms = session_ms(recording->session) - recording->behind_since_ms;
    return recording->dropped + 1 + behind_ms / RECORDING_INTERVAL_MS;
}

/* `from_ms` is -1 if it is not known. */
static void log_gap(struct recording *recording, int64_t from_ms, const char *reason) {
    journal_write(recording->session->journal,
                  &(struct action){"system", NULL, "relay", "video.gap"},
                  json_pack("{so* ss}", "fromMs", from_ms < 0 ? NULL : json_integer(from_ms),
                            "reason", reason));
}

static void close_gap(struct recording *recording) {
    int64_t from_ms = recording->behind_since_ms;
    if (!from_ms)
        return;
    recording->dropped = dropped_frames(recording);
    recording->behind_since_ms = 0;
    log_gap(recording, from_ms, "the recorder fell behind, and frames were dropped");
}

bool recording_takes_frame(struct recording *recording) {
    if (!recording->video || !video_is_behind(recording->video)) {
        close_gap(recording);
        return true;
    }
    if (!recording->behind_since_ms)
        recording->behind_since_ms = session_ms(recording->session);
    return false;
}

static void on_frame(void *user, enum frame_stage stage) {
    struct recording *recording = user;
    if (stage != FRAME_WITH_COVER || !recording->video || !recording->session->start_steady_ms)
        return;
    const struct screen_frame *frame = frame_queue_newest(recording->frames, stage);
    if (frame->number == recording->recorded_number)
        return;
    recording->recorded_number = frame->number;
    video_submit(recording->video, &(struct video_frame){frame->ms, frame->number, frame->cover},
                 bytes_span(&frame->jpeg));
    disk_sync_note_change(recording->sync);
}

static void on_held_back(void *user) {
    recording_count_dropped(user);
}

static void on_recorder_ready(void *user) {
    session_step(((struct recording *)user)->session, SESSION_LAUNCHING);
}

/* This follows every frame that is larger than the socket's buffer, and must not set the pace. */
static void on_recorder_drained(void *user) {
    struct recording *recording = user;
    if (recording->behind_since_ms)
        SUBSCRIBERS_EMIT(&recording->subscribers, recording_events, on_caught_up);
}

static void on_frame_skipped(void *user, int64_t ms) {
    recording_count_dropped(user);
    log_gap(user, ms, "a frame was unreadable");
}

static void on_frame_painted(void *user, int64_t number, struct span jpeg) {
    frame_queue_add_painted(((struct recording *)user)->frames, number, jpeg);
}

static void on_recorder_finished(void *user, bool is_whole) {
    struct recording *recording = user;
    struct session *session = recording->session;
    video_free(recording->video);
    recording->video = NULL;
    if (session->state != SESSION_ENDING) {
        session_end(session,
                    session->state == SESSION_LAUNCHING ? "launchFailed" : "recorderCrashed",
                    "the recorder stopped, and a session does not go on unrecorded; see the "
                    "server's log, and `vitrine doctor`",
                    NULL);
        return;
    }
    if (!is_whole)
        log_gap(recording, -1, "the recorder stopped before the video was finished");
    session_step(session, SESSION_ENDING);
}

bool recording_launch(struct recording *recording, struct error *err) {
    static const struct video_events events = {.on_ready = on_recorder_ready,
                                               .on_drain = on_recorder_drained,
                                               .on_skipped = on_frame_skipped,
                                               .on_painted = on_frame_painted,
                                               .on_finished = on_recorder_finished};
    struct session *session = recording->session;
    const struct launch_settings *settings = &session->plan.settings;
    recording->canvas = video_canvas(settings->viewport.width, settings->viewport.height);
    if (!settings->video)
        return true;
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, BAG_VIDEO, O_WRONLY, err);
    if (fd < 0)
        return false;
    flock(fd, LOCK_EX); /* the recorder inherits the lock, so the sealer waits for the recorder */
    recording->video =
        video_new(session->loop, fd, recording->canvas, session->plan.uid, &events, recording, err);
    session_await(session, SESSION_LAUNCHING);
    return recording->video != NULL;
}

static void start(void *user) {
    struct recording *recording = user;
    if (recording->video)
        video_start(recording->video, recording->session->start_steady_ms);
}

static void stop(void *user) {
    struct recording *recording = user;
    if (recording->video)
        session_await(recording->session, SESSION_ENDING);
}

void recording_finish(struct recording *recording) {
    close_gap(recording);
    if (recording->video)
        video_stop(recording->video, session_ms(recording->session));
}

static void on_usage_report(void *user, json_t *report) {
    json_put(report, "droppedFrames", json_integer(dropped_frames(user)));
}

struct recording *recording_new(struct session *session, struct frame_queue *frames,
                                struct disk_sync *sync, struct usage *usage) {
    static const struct frame_queue_events frame_events = {.on_frame = on_frame,
                                                           .on_held_back = on_held_back};
    static const struct usage_events usage_events = {.on_report = on_usage_report};
    struct recording *recording = memory_new(sizeof *recording);
    *recording = (struct recording){.session = session, .frames = frames, .sync = sync};
    frame_queue_subscribe(frames, &frame_events, recording);
    usage_subscribe(usage, &usage_events, recording);
    return recording;
}

static void destroy(void *user) {
    struct recording *recording = user;
    video_free(recording->video);
    free(recording);
}

const struct part recording_part = {.start = start, .stop = stop, .free = destroy};
