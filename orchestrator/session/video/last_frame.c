#include "orchestrator/session/video/last_frame.h"

#include "base/memory.h"

#define SETTLE_MS 120 /* from a command to its picture */
#define SCREENSHOT_MS 1000
#define COVER_MS 1500

struct last_frame {
    struct frame_queue *frames;
    struct recording *recording;
    struct screencast *screencast;
    struct stills *stills;
    struct timer *wait;
    bool awaits_cover;
    void (*on_done)(void *user);
    void *user;
};

static void on_wait_over(void *user) {
    struct last_frame *last = user;
    bool lacks_cover = recording_is_on(last->recording) && !frame_queue_is_settled(last->frames);
    if (lacks_cover && !last->awaits_cover) {
        last->awaits_cover = true;
        screencast_ask_for_frame(last->screencast);
        timer_start(last->wait, COVER_MS);
        return;
    }
    timer_stop(last->wait);
    stills_flush(last->stills);
    frame_queue_close(last->frames);
    recording_finish(last->recording);
    last->on_done(last->user);
}

static void on_frame(void *user, enum frame_stage stage) {
    struct last_frame *last = user;
    if (stage == FRAME_PAINTED && last->awaits_cover && frame_queue_is_settled(last->frames))
        timer_start(last->wait, 0);
}

static void wait_for_screencast(struct last_frame *last) {
    screencast_ask_for_frame(last->screencast);
    timer_start(last->wait, SETTLE_MS);
}

static void on_screenshot(void *user, const struct cdp_message *reply) {
    struct last_frame *last = user;
    if (frame_queue_is_closed(last->frames) || last->awaits_cover ||
        !screencast_shows_screenshot_tab(last->screencast))
        return;
    if (reply->result.data)
        stills_note_screenshot(last->stills);
    screencast_end_screenshot(last->screencast, reply->result);
    if (reply->result.data)
        timer_start(last->wait, 0);
    else
        wait_for_screencast(last);
}

/* No length of waiting proves that the screencast has caught up, but a screenshot is drawn anew. A
 * page that is busy or shows a dialog gives none, so the screencast comes back if it is late. */
static void wait_for_screenshot(struct last_frame *last) {
    bool is_asked =
        screencast_take_screenshot(last->screencast, 2 * SETTLE_MS, on_screenshot, last);
    timer_start(last->wait, is_asked ? SCREENSHOT_MS : 0);
}

void last_frame_capture(struct last_frame *last, void (*on_done)(void *user), void *user) {
    last->on_done = on_done;
    last->user = user;
    if (!recording_is_on(last->recording))
        on_wait_over(last);
    else if (!screencast_may_be_behind(last->screencast, SETTLE_MS) &&
             !stills_await_page(last->stills))
        timer_start(last->wait, 0);
    else if (screencast_fits_screenshot(last->screencast))
        wait_for_screenshot(last);
    else
        wait_for_screencast(last);
}

struct last_frame *last_frame_new(uv_loop_t *loop, struct frame_queue *frames,
                                  struct recording *recording, struct screencast *screencast,
                                  struct stills *stills) {
    static const struct frame_queue_events events = {.on_frame = on_frame};
    struct last_frame *last = memory_new(sizeof *last);
    *last = (struct last_frame){frames, recording, screencast, .stills = stills};
    last->wait = timer_new(loop, on_wait_over, last);
    frame_queue_subscribe(frames, &events, last);
    return last;
}

static void destroy(void *user) {
    struct last_frame *last = user;
    timer_free(last->wait);
    free(last);
}

const struct part last_frame_part = {.free = destroy};
