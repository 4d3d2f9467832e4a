#include "orchestrator/session/video/screencast.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define CONTROL_INTERVAL_MS 40 /* while a person waits to see what their input did */
#define ACTION_MS 500          /* how long frames keep coming at the full pace after an action */
/* From asking for one frame to asking for the next, at other times. Together with the time that the
 * browser takes to draw a frame, this has to stay under the promised interval. */
#define QUIET_INTERVAL_MS 280
#define PROMISED_INTERVAL_MS 500
#define RESTART_MS 12000
#define MOVING_FRAMES 2 /* this many prompt frames in a row mean that the page keeps moving */
#define LARGEST_SCREENSHOT_PIXELS (1920.0 * 1080)
#define JPEG_QUALITY 80

struct screencast {
    struct session *session;
    const struct tabs *tabs;
    struct frame_queue *frames;
    struct recording *recording;
    char tab[CDP_ID_SIZE], screenshot_tab[CDP_ID_SIZE]; /* the host's CDP sessions */
    bool is_casting, is_watched, owes_ack;
    bool is_paused;  /* it is off until `next_frame` fires */
    bool is_resumed; /* it has just been switched on again */
    bool is_stale;   /* a frame is wanted even if the page has not changed */
    bool is_oversized, awaits_screenshot;
    int prompt_frames; /* in a row that came as soon as they were asked for */
    int64_t ack_number, asked_steady_ms, active_steady_ms, frame_ms;
    struct timer *next_frame, *restart;
};

static bool has_ended(const struct screencast *screencast) {
    return frame_queue_is_closed(screencast->frames);
}

static void stop_casting(struct screencast *screencast) {
    if (screencast->is_casting)
        cdp_call(screencast->session->pipe, screencast->tab, "Page.stopScreencast", NULL, NULL,
                 NULL);
    screencast->is_casting = screencast->owes_ack = false;
    screencast->is_paused = screencast->is_resumed = false;
}

static void start_casting(struct screencast *screencast) {
    struct video_size canvas = recording_canvas(screencast->recording);
    screencast->asked_steady_ms = clock_steady_ms();
    screencast->is_paused = screencast->is_stale = false;
    screencast->is_casting =
        cdp_call(screencast->session->pipe, screencast->tab, "Page.startScreencast",
                 json_pack("{ss si si si si sb}", "format", "jpeg", "quality", JPEG_QUALITY,
                           "maxWidth", canvas.width, "maxHeight", canvas.height,
                           "maxFramesInFlight", 1, "sendLastFrame", true),
                 NULL, NULL);
}

/* About one time in eight, a screencast leaves Chromium's compositor waking 60 times a second on a
 * page that has come to rest. A restart ends that, and also brings a new frame. */
static void restart(void *user) {
    struct screencast *screencast = user;
    if (!screencast->is_casting || screencast->owes_ack || has_ended(screencast))
        return;
    stop_casting(screencast);
    start_casting(screencast);
}

void screencast_refresh(struct screencast *screencast) {
    if (screencast->is_casting && screencast->owes_ack)
        screencast->is_stale = true; /* the acknowledgement alone brings no frame of a still page */
    else
        restart(screencast);
}

void screencast_ask_for_frame(struct screencast *screencast) {
    if (has_ended(screencast) || (!screencast->owes_ack && !screencast->is_paused))
        return;
    if (!recording_takes_frame(screencast->recording))
        return;
    if (screencast->is_stale && screencast->is_casting) {
        stop_casting(screencast);
        start_casting(screencast);
    } else if (screencast->is_paused) {
        screencast->is_resumed = true;
        start_casting(screencast);
    } else {
        screencast->owes_ack = false;
        screencast->asked_steady_ms = clock_steady_ms();
        cdp_call(screencast->session->pipe, screencast->tab, "Page.screencastFrameAck",
                 json_pack("{sI}", "sessionId", (json_int_t)screencast->ack_number), NULL, NULL);
    }
}

static void on_frame_due(void *user) {
    screencast_ask_for_frame(user);
}

void screencast_end_pause(struct screencast *screencast) {
    if (screencast->is_paused)
        timer_start(screencast->next_frame, 0);
}

static void count_prompt_frames(struct screencast *screencast, bool has_changed) {
    if (screencast->is_resumed)
        screencast->prompt_frames = has_changed ? MOVING_FRAMES : 0;
    else if (clock_steady_ms() - screencast->asked_steady_ms < QUIET_INTERVAL_MS)
        screencast->prompt_frames++;
    else
        screencast->prompt_frames = 0;
    screencast->is_resumed = false;
}

/* While its screencast is on, Chromium copies every frame that it draws, whether or not it may send
 * it. So on a page that keeps moving, the host switches the screencast off between two frames. On a
 * still page it costs nothing, and stays on. */
static void schedule_next_frame(struct screencast *screencast) {
    int64_t now = clock_steady_ms();
    bool is_controlled = session_holder(screencast->session) != NULL;
    bool follows_action = now - screencast->active_steady_ms < ACTION_MS;
    int interval_ms = is_controlled ? CONTROL_INTERVAL_MS : RECORDING_INTERVAL_MS;
    if (screencast->session->state != SESSION_RUNNING) {
        interval_ms = 0;
    } else if (is_controlled || screencast->is_watched || follows_action) {
        screencast->prompt_frames = MOVING_FRAMES - 1;
    } else if (screencast->prompt_frames >= MOVING_FRAMES) {
        stop_casting(screencast);
        screencast->is_paused = true;
        interval_ms = QUIET_INTERVAL_MS;
    }
    timer_start(screencast->next_frame, screencast->asked_steady_ms + interval_ms - now);
}

/* A frame may have waited in the browser for the last acknowledgement, so its place in the video is
 * the time at which it says that it was drawn. */
static int64_t drawn_at_ms(const struct screencast *screencast, struct span params) {
    int64_t now = session_ms(screencast->session);
    double seconds = 0;
    if (!cdp_number(cdp_find(params, "metadata.timestamp"), &seconds) || seconds <= 0 ||
        seconds >= 1e12)
        return now;
    int64_t age_ms = clock_wall_ms() - (int64_t)(seconds * 1000);
    return age_ms > 0 && age_ms < 1000 && age_ms < now ? now - age_ms : now;
}

/* `content` is a frame's event or a screenshot's result. False if it shows nothing new. */
static bool add_frame(struct screencast *screencast, struct span content, int64_t ms) {
    struct span data = cdp_find(content, "data");
    if (data.len <= 2)
        return false;
    const struct screen_frame *last = frame_queue_newest(screencast->frames, FRAME_AS_DRAWN);
    const struct target *tab = tabs_shown(screencast->tabs);
    struct screen_frame about = {.ms = ms, .page_width = last->page_width};
    struct frame_source *source = &about.source;
    source->drawn_wall_ms = clock_wall_ms() - (session_ms(screencast->session) - ms);
    TEXT_SET(source->tab, tab ? tab->id : "");
    struct span metadata = cdp_find(content, "metadata");
    double zoom = 0;
    cdp_number(cdp_find(metadata, "pageScaleFactor"), &zoom);
    if (cdp_number(cdp_find(metadata, "deviceWidth"), &source->width) &&
        cdp_number(cdp_find(metadata, "deviceHeight"), &source->height)) {
        screencast->is_oversized = source->width * source->height > LARGEST_SCREENSHOT_PIXELS;
        about.page_width = source->width / (zoom > 0 ? zoom : 1);
    }
    return frame_queue_add(screencast->frames, (struct span){data.data + 1, data.len - 2}, &about);
}

static void on_screencast_frame(struct screencast *screencast, struct span params) {
    int64_t ms = drawn_at_ms(screencast, params);
    bool has_changed = add_frame(screencast, params, ms);
    if (screencast->is_resumed && ms - screencast->frame_ms > PROMISED_INTERVAL_MS)
        recording_count_dropped(screencast->recording);
    screencast->frame_ms = ms;
    if (!screencast->is_casting)
        return;
    double number = 0;
    cdp_number(cdp_find(params, "sessionId"), &number);
    screencast->ack_number = number > 0 && number < INT32_MAX ? (int64_t)number : 0;
    screencast->owes_ack = true;
    count_prompt_frames(screencast, has_changed);
    schedule_next_frame(screencast);
    if (has_changed)
        timer_start(screencast->restart, RESTART_MS);
}

static bool on_cdp_event(void *user, const struct cdp_message *event) {
    struct screencast *screencast = user;
    if (!text_equals(event->method, "Page.screencastFrame"))
        return false;
    bool is_wanted = screencast->is_casting || screencast->awaits_screenshot;
    if (is_wanted && !has_ended(screencast) && text_equals(event->session, screencast->tab))
        on_screencast_frame(screencast, event->params);
    return true;
}

static void update_casting(struct screencast *screencast) {
    if (has_ended(screencast))
        return;
    if (!recording_is_on(screencast->recording) && !screencast->is_watched) {
        stop_casting(screencast);
        frame_queue_forget(screencast->frames);
    } else if (!screencast->is_casting) {
        start_casting(screencast);
    }
}

void screencast_set_watched(struct screencast *screencast, bool is_watched) {
    screencast->is_watched = is_watched;
    update_casting(screencast);
}

static void on_tab_shown(void *user, const struct target *tab) {
    struct screencast *screencast = user;
    stop_casting(screencast);
    TEXT_SET(screencast->tab, tab->session);
    update_casting(screencast);
}

/* A change may be on its way to the screen, so the pace goes up. */
static void on_activity(void *user, enum activity activity) {
    struct screencast *screencast = user;
    if (activity != ACTIVITY_TAB_COMMAND && activity != ACTIVITY_OPERATOR)
        return;
    screencast->active_steady_ms = clock_steady_ms();
    if (screencast->is_paused)
        screencast_ask_for_frame(screencast);
}

bool screencast_is_watched(const struct screencast *screencast) {
    return screencast->is_watched;
}

/* Without frames, the video holds its last picture. The page may have changed between that picture
 * and the freeze, so a wake counts as an action. */
static void on_standby(void *user, bool is_beginning) {
    struct screencast *screencast = user;
    if (is_beginning) {
        stop_casting(screencast);
    } else {
        screencast->active_steady_ms = clock_steady_ms();
        update_casting(screencast);
    }
}

static void on_stale(void *user) {
    screencast_refresh(user);
}

bool screencast_may_be_behind(const struct screencast *screencast, int64_t recent_ms) {
    return screencast->is_paused || screencast->owes_ack ||
           clock_steady_ms() - screencast->active_steady_ms < recent_ms;
}

bool screencast_fits_screenshot(const struct screencast *screencast) {
    return !screencast->is_oversized;
}

bool screencast_take_screenshot(struct screencast *screencast, int64_t resume_ms,
                                cdp_reply_fn *on_reply, void *user) {
    stop_casting(screencast);
    screencast->is_paused = screencast->awaits_screenshot = true;
    TEXT_SET(screencast->screenshot_tab, screencast->tab);
    timer_start(screencast->next_frame, resume_ms);
    return cdp_call(screencast->session->pipe, screencast->tab, "Page.captureScreenshot",
                    json_pack("{ss si}", "format", "jpeg", "quality", JPEG_QUALITY), on_reply,
                    user);
}

bool screencast_shows_screenshot_tab(const struct screencast *screencast) {
    return text_equals(screencast->screenshot_tab, screencast->tab);
}

void screencast_end_screenshot(struct screencast *screencast, struct span result) {
    if (result.data)
        add_frame(screencast, result, session_ms(screencast->session));
    else
        screencast->awaits_screenshot = false;
}

struct screencast *screencast_new(struct session *session, struct tabs *tabs,
                                  struct frame_queue *frames, struct recording *recording) {
    static const struct session_events session_events = {.on_activity = on_activity,
                                                         .on_standby = on_standby};
    static const struct tabs_events tabs_events = {.on_tab_shown = on_tab_shown};
    static const struct frame_queue_events frame_events = {.on_stale = on_stale};
    static const struct recording_events recording_events = {.on_caught_up = on_frame_due};
    struct screencast *screencast = memory_new(sizeof *screencast);
    *screencast = (struct screencast){session, tabs, frames, .recording = recording};
    screencast->next_frame = timer_new(session->loop, on_frame_due, screencast);
    screencast->restart = timer_new(session->loop, restart, screencast);
    timer_unref(screencast->restart);
    session_subscribe(session, &session_events, screencast);
    tabs_subscribe(tabs, &tabs_events, screencast);
    frame_queue_subscribe(frames, &frame_events, screencast);
    recording_subscribe(recording, &recording_events, screencast);
    return screencast;
}

static void destroy(void *user) {
    struct screencast *screencast = user;
    timer_free(screencast->next_frame);
    timer_free(screencast->restart);
    free(screencast);
}

const struct part screencast_part = {.on_cdp_event = on_cdp_event, .free = destroy};
