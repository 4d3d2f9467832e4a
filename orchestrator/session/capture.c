#include "orchestrator/session/capture.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "recorder/evidence/bag.h"
#include "recorder/video/video.h"

#include "orchestrator/session/stills.h"
#include "orchestrator/session/syncing.h"
#include "orchestrator/session/tabs.h"
#include "orchestrator/session/takeover.h"
#include "orchestrator/session/viewers.h"
#include <sys/file.h>

#define FRAME_INTERVAL_MS 100
#define CONTROL_INTERVAL_MS 40 /* while a person waits to see what their hand did */
#define ACTION_MS 500          /* how long frames keep coming at that pace after an action */
/* From asking for one frame to asking for the next, at other times. With the time that the browser
 * takes to draw it, this has to stay under half a second. */
#define QUIET_INTERVAL_MS 280
#define PROMISED_INTERVAL_MS 500
#define RENEW_MS 12000
#define MOVING_FRAMES 2
#define SETTLE_MS 120 /* from a command to its picture */
#define SCREENSHOT_MS 1000
#define LAST_COVER_MS 1500
#define LARGEST_SCREENSHOT_PIXELS (1920.0 * 1080)
#define JPEG_QUALITY 80

struct capture {
    struct session *session;
    struct video *video; /* NULL without video, and once the recorder has gone */
    struct video_size canvas;
    char tab[CDP_ID_SIZE], screenshot_tab[CDP_ID_SIZE];
    bool casting, watched, owes_ack, stopped;
    bool paused, resumed; /* the screencast is off until `ack` fires; it is just on again */
    bool is_oversized, awaits_screenshot, awaits_cover, is_stale;
    int prompt_frames; /* in a row that came as soon as they were asked for */
    int64_t ack_number, asked_steady_ms, active_steady_ms, frame_ms;
    struct timer *ack, *settle, *renew;
    int64_t behind_since_ms; /* 0 while the recorder keeps up */
    int64_t recorded_number, dropped;
    struct documents *documents;
    struct covers *covers;
    struct pictures *pictures;
    struct stills *stills;
    void (*on_stopped)(void *user);
    void *user;
};

int64_t capture_dropped_frames(const struct capture *capture) {
    int64_t from_ms = capture->behind_since_ms;
    return capture->dropped +
           (from_ms ? 1 + (session_ms(capture->session) - from_ms) / FRAME_INTERVAL_MS : 0);
}

static void close_gap(struct capture *capture) {
    int64_t from_ms = capture->behind_since_ms;
    capture->dropped = capture_dropped_frames(capture);
    capture->behind_since_ms = 0;
    if (from_ms)
        session_log(capture->session, &(struct action){"system", NULL, "relay", "video.gap"},
                    json_pack("{sI ss}", "fromMs", (json_int_t)from_ms, "reason",
                              "the recorder fell behind, and frames were dropped"));
}

void capture_want_still(struct capture *capture, int64_t seq, int tab, bool is_navigation) {
    if (!capture->video || capture->stopped)
        return;
    if (capture->paused) /* the newest frame is from before the entry */
        timer_start(capture->ack, 0);
    stills_want(capture->stills, seq, tab, is_navigation);
}

static void stop_casting(struct capture *capture) {
    if (capture->casting)
        cdp_call(capture->session->pipe, capture->tab, "Page.stopScreencast", NULL, NULL, NULL);
    capture->casting = capture->owes_ack = capture->paused = capture->resumed = false;
}

static void start_casting(struct capture *capture) {
    capture->asked_steady_ms = clock_steady_ms();
    capture->paused = capture->is_stale = false;
    capture->casting =
        cdp_call(capture->session->pipe, capture->tab, "Page.startScreencast",
                 json_pack("{ss si si si si sb}", "format", "jpeg", "quality", JPEG_QUALITY,
                           "maxWidth", capture->canvas.width, "maxHeight", capture->canvas.height,
                           "maxFramesInFlight", 1, "sendLastFrame", true),
                 NULL, NULL);
}

/* About one time in eight, a screencast leaves Chromium's compositor waking 60 times a second on a
 * page that has come to rest. */
static void renew_casting(void *user) {
    struct capture *capture = user;
    if (!capture->casting || capture->owes_ack || capture->stopped)
        return;
    stop_casting(capture);
    start_casting(capture);
}

void capture_refresh(struct capture *capture) {
    if (capture->casting && capture->owes_ack) /* no frame follows, unless the page has changed */
        capture->is_stale = true;
    else
        renew_casting(capture);
}

static void ask_for_frame(void *user) {
    struct capture *capture = user;
    if (capture->stopped || (!capture->owes_ack && !capture->paused))
        return;
    if (capture->video && video_is_behind(capture->video)) {
        capture->behind_since_ms =
            capture->behind_since_ms ? capture->behind_since_ms : session_ms(capture->session);
        return;
    }
    close_gap(capture);
    if (capture->is_stale && capture->casting) {
        stop_casting(capture);
        start_casting(capture);
        return;
    }
    if (capture->paused) {
        capture->resumed = true;
        start_casting(capture);
        return;
    }
    capture->owes_ack = false;
    capture->asked_steady_ms = clock_steady_ms();
    cdp_call(capture->session->pipe, capture->tab, "Page.screencastFrameAck",
             json_pack("{sI}", "sessionId", (json_int_t)capture->ack_number), NULL, NULL);
}

/* While its screencast is on, Chromium copies every frame that it draws, whether or not it may send
 * it. So on a page that keeps moving, the screencast is off between two frames. On a still page it
 * costs nothing, and stays on. */
static void pace(struct capture *capture, bool changed) {
    int64_t now = clock_steady_ms(), asked = capture->asked_steady_ms;
    capture->prompt_frames = now - asked < QUIET_INTERVAL_MS ? capture->prompt_frames + 1 : 0;
    if (capture->resumed)
        capture->prompt_frames = changed ? MOVING_FRAMES : 0;
    capture->resumed = false;
    bool controlled = takeover_holder(capture->session->takeover) != NULL;
    int interval_ms = controlled ? CONTROL_INTERVAL_MS : FRAME_INTERVAL_MS;
    if (capture->session->state != SESSION_RUNNING) {
        interval_ms = 0;
    } else if (controlled || capture->watched || now - capture->active_steady_ms < ACTION_MS) {
        capture->prompt_frames = MOVING_FRAMES - 1;
    } else if (capture->prompt_frames >= MOVING_FRAMES) {
        stop_casting(capture);
        capture->paused = true;
        interval_ms = QUIET_INTERVAL_MS;
    }
    timer_start(capture->ack, asked + interval_ms - now);
}

/* A frame may have waited in the browser for the last acknowledgement; it says when it was drawn.
 */
static int64_t drawn_at_ms(const struct capture *capture, struct span params) {
    double seconds = 0;
    int64_t now = session_ms(capture->session), age_ms = 0;
    if (cdp_number(cdp_find(params, "metadata.timestamp"), &seconds) && seconds > 0 &&
        seconds < 1e12)
        age_ms = clock_wall_ms() - (int64_t)(seconds * 1000);
    return age_ms > 0 && age_ms < 1000 && age_ms < now ? now - age_ms : now;
}

const struct picture *capture_picture(const struct capture *capture, enum picture_stage stage) {
    return pictures_newest(capture->pictures, stage);
}

bool capture_paints_covers(const struct capture *capture) {
    return capture->video != NULL;
}

static bool is_last_picture_ready(const struct capture *capture) {
    return !pictures_are_behind(capture->pictures) &&
           capture_picture(capture, PICTURE_PAINTED)->number ==
               capture_picture(capture, PICTURE_WITH_COVER)->number;
}

static void record(struct capture *capture, const struct picture *picture) {
    if (!capture->video || !capture->session->start_steady_ms ||
        picture->number == capture->recorded_number)
        return;
    capture->recorded_number = picture->number;
    video_submit(capture->video,
                 &(struct video_frame){picture->ms, picture->number, picture->cover},
                 bytes_span(&picture->jpeg));
    syncing_note_change(capture->session->syncing);
}

static void on_picture(void *user, enum picture_stage stage) {
    struct capture *capture = user;
    if (capture->stopped)
        return;
    if (stage == PICTURE_WITH_COVER)
        record(capture, capture_picture(capture, stage));
    if (stage == PICTURE_PAINTED)
        stills_note_change(capture->stills);
    if (stage == PICTURE_PAINTED && capture->awaits_cover && is_last_picture_ready(capture))
        timer_start(capture->settle, 0);
    viewers_new_frame(capture->session->viewers);
}

static void on_held_back(void *user) {
    struct capture *capture = user;
    capture->dropped += capture->video != NULL;
}

static void on_stale(void *user) {
    capture_refresh(user);
}

struct video_size capture_size(const struct capture *capture) {
    return capture->canvas;
}

/* From a frame's event or a screenshot's result. False if it shows nothing new. */
static bool take_frame(struct capture *capture, struct span content, int64_t ms) {
    struct span data = cdp_find(content, "data");
    if (data.len <= 2)
        return false;
    const struct picture *last = capture_picture(capture, PICTURE_AS_DRAWN);
    struct span metadata = cdp_find(content, "metadata");
    struct picture about = {.ms = ms, .page_width = last->page_width};
    double zoom = 0;
    about.frame.drawn_wall_ms = clock_wall_ms() - (session_ms(capture->session) - ms);
    TEXT_SET(about.frame.tab,
             tabs_target(capture->session->tabs, tabs_shown(capture->session->tabs)));
    cdp_number(cdp_find(metadata, "pageScaleFactor"), &zoom);
    if (cdp_number(cdp_find(metadata, "deviceWidth"), &about.frame.width) &&
        cdp_number(cdp_find(metadata, "deviceHeight"), &about.frame.height)) {
        capture->is_oversized = about.frame.width * about.frame.height > LARGEST_SCREENSHOT_PIXELS;
        about.page_width = about.frame.width / (zoom > 0 ? zoom : 1);
    }
    return pictures_add(capture->pictures, (struct span){data.data + 1, data.len - 2}, &about);
}

void capture_note_command(struct capture *capture, const struct cdp_command *command) {
    covers_note_command(capture->covers, command);
}

void capture_note_reply(struct capture *capture, const char *method) {
    covers_note_reply(capture->covers, method);
}

bool capture_event(struct capture *capture, const struct cdp_message *event) {
    if (documents_event(capture->documents, event)) {
        stills_note_change(capture->stills);
        return true;
    }
    if (!text_equals(event->method, "Page.screencastFrame"))
        return false;
    if ((!capture->casting && !capture->awaits_screenshot) || capture->stopped ||
        !text_equals(event->session, capture->tab))
        return true;
    int64_t ms = drawn_at_ms(capture, event->params);
    bool changed = take_frame(capture, event->params, ms);
    capture->dropped +=
        capture->resumed && capture->video && ms - capture->frame_ms > PROMISED_INTERVAL_MS;
    capture->frame_ms = ms;
    if (!capture->casting)
        return true;
    double number = 0;
    cdp_number(cdp_find(event->params, "sessionId"), &number);
    capture->ack_number = number > 0 && number < INT32_MAX ? (int64_t)number : 0;
    capture->owes_ack = true;
    pace(capture, changed);
    if (changed)
        timer_start(capture->renew, RENEW_MS);
    return true;
}

static void update_casting(struct capture *capture) {
    if (capture->stopped)
        return;
    if (!capture->video && !capture->watched) {
        stop_casting(capture);
        pictures_forget(capture->pictures);
    } else if (!capture->casting) {
        start_casting(capture);
    }
}

void capture_follow(struct capture *capture, const char *tab_session) {
    stop_casting(capture);
    TEXT_SET(capture->tab, tab_session);
    update_casting(capture);
}

void capture_watch(struct capture *capture, bool watched) {
    capture->watched = watched;
    update_casting(capture);
}

void capture_note_activity(struct capture *capture) {
    capture->active_steady_ms = clock_steady_ms();
    if (capture->paused)
        ask_for_frame(capture);
}

static void settled(void *user) {
    struct capture *capture = user;
    if (capture->video && !capture->awaits_cover && !is_last_picture_ready(capture)) {
        capture->awaits_cover = true;
        ask_for_frame(capture);
        timer_start(capture->settle, LAST_COVER_MS);
        return;
    }
    close_gap(capture);
    timer_stop(capture->settle);
    stills_flush(capture->stills);
    capture->stopped = true;
    if (capture->video)
        video_stop(capture->video, session_ms(capture->session));
    capture->on_stopped(capture->user);
}

static void settle_on_screencast(struct capture *capture) {
    capture->awaits_screenshot = false;
    ask_for_frame(capture);
    timer_start(capture->settle, SETTLE_MS);
}

static void on_screenshot(void *user, const struct cdp_message *reply) {
    struct capture *capture = user;
    if (capture->stopped || capture->awaits_cover ||
        !text_equals(capture->screenshot_tab, capture->tab))
        return;
    if (!reply->result.data) {
        settle_on_screencast(capture);
        return;
    }
    stills_note_screenshot(capture->stills);
    take_frame(capture, reply->result, session_ms(capture->session));
    timer_start(capture->settle, 0);
}

/* No wait says that the screencast has caught up, but a screenshot is drawn anew. A page that is
 * busy or shows a dialog gives none, so the screencast comes back if it is late. */
static void settle_on_screenshot(struct capture *capture) {
    stop_casting(capture);
    capture->paused = capture->awaits_screenshot = true;
    TEXT_SET(capture->screenshot_tab, capture->tab);
    timer_start(capture->ack, 2 * SETTLE_MS);
    timer_start(capture->settle, SCREENSHOT_MS);
    if (!cdp_call(capture->session->pipe, capture->tab, "Page.captureScreenshot",
                  json_pack("{ss si}", "format", "jpeg", "quality", JPEG_QUALITY), on_screenshot,
                  capture))
        timer_start(capture->settle, 0);
}

void capture_stop(struct capture *capture, void (*on_stopped)(void *user), void *user) {
    capture->on_stopped = on_stopped;
    capture->user = user;
    if (!capture->video) {
        settled(capture);
        return;
    }
    session_await(capture->session, SESSION_ENDING);
    bool may_be_behind = capture->paused || capture->owes_ack ||
                         stills_await_page(capture->stills) ||
                         clock_steady_ms() - capture->active_steady_ms < SETTLE_MS;
    if (!may_be_behind)
        timer_start(capture->settle, 0);
    else if (capture->is_oversized)
        settle_on_screencast(capture);
    else
        settle_on_screenshot(capture);
}

static void recorder_ready(void *user) {
    session_step(((struct capture *)user)->session, SESSION_LAUNCHING);
}

/* This follows every frame that is larger than the socket's buffer, and must not set the pace. */
static void recorder_caught_up(void *user) {
    if (((struct capture *)user)->behind_since_ms)
        ask_for_frame(user);
}

static void frame_skipped(void *user, int64_t ms) {
    ((struct capture *)user)->dropped++;
    session_log(((struct capture *)user)->session,
                &(struct action){"system", NULL, "relay", "video.gap"},
                json_pack("{sI ss}", "fromMs", (json_int_t)ms, "reason", "a frame was unreadable"));
}

static void frame_painted(void *user, int64_t number, struct span jpeg) {
    pictures_add_painted(((struct capture *)user)->pictures, number, jpeg);
}

static void recorder_finished(void *user, bool whole) {
    struct capture *capture = user;
    struct session *session = capture->session;
    video_free(capture->video);
    capture->video = NULL;
    if (session->state != SESSION_ENDING) {
        session_end(session,
                    session->state == SESSION_LAUNCHING ? "launchFailed" : "recorderCrashed",
                    "the recorder stopped, and a session does not go on unrecorded; see the "
                    "server's log, and `vitrine doctor`",
                    NULL);
        return;
    }
    if (!whole)
        session_log(
            session, &(struct action){"system", NULL, "relay", "video.gap"},
            json_pack("{ss}", "reason", "the recorder stopped before the video was finished"));
    session_step(session, SESSION_ENDING);
}

bool capture_launch(struct capture *capture, struct error *err) {
    static const struct video_events events = {recorder_ready, recorder_caught_up, frame_skipped,
                                               frame_painted, recorder_finished};
    const json_t *plan = capture->session->plan;
    capture->canvas =
        video_canvas((int)json_int_or(plan, "width", 0), (int)json_int_or(plan, "height", 0));
    if (!json_bool_or(plan, "video", true))
        return true;
    AUTO_FD int fd = file_open(SESSION_FOLDER_FD, BAG_VIDEO, O_WRONLY, err);
    if (fd < 0)
        return false;
    flock(fd, LOCK_EX); /* the recorder inherits it, so the sealer waits for the recorder */

    capture->video = video_new(capture->session->loop, fd, capture->canvas,
                               (uid_t)json_int_or(plan, "uid", 0), &events, capture, err);
    session_await(capture->session, SESSION_LAUNCHING);
    return capture->video != NULL;
}

void capture_start(struct capture *capture) {
    if (capture->video)
        video_start(capture->video, capture->session->start_steady_ms);
}

struct capture *capture_new(struct session *session) {
    static const struct pictures_events events = {on_picture, on_held_back, on_stale};
    struct capture *capture = memory_new(sizeof *capture);
    capture->session = session;
    capture->ack = timer_new(session->loop, ask_for_frame, capture);
    capture->documents = documents_new(session);
    capture->covers = covers_new(session, capture->documents);
    capture->pictures = pictures_new(session, capture->covers, &events, capture);
    capture->stills = stills_new(session, capture->documents);
    capture->settle = timer_new(session->loop, settled, capture);
    capture->renew = timer_new(session->loop, renew_casting, capture);
    timer_unref(capture->renew);
    return capture;
}

void capture_free(struct capture *capture) {
    video_free(capture->video);
    timer_free(capture->ack);
    timer_free(capture->settle);
    stills_free(capture->stills);
    timer_free(capture->renew);
    pictures_free(capture->pictures);
    covers_free(capture->covers);
    documents_free(capture->documents);
    free(capture);
}
