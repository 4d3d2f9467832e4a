#include "orchestrator/session/viewers.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/capture.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/hand.h"
#include "orchestrator/session/takeover.h"
#include "recorder/live/live.h"

/* Without video, frames are taken only for viewers, and for this long after a picture was asked
 * for. */
#define GLANCE_MS 5000
#define MAX_ASKS 64

struct viewer {
    struct viewers *viewers;
    struct channel *channel; /* NULL: the place is free */
    char key[TEXT_NAME_SIZE];
    int64_t frame_number;
    bool waits;
};

struct viewers {
    struct session *session;
    struct viewer places[LIVE_MAX_VIEWERS];
    json_t *asks; /* for a picture, while there is none */
    struct timer *glance;
    bool glancing;
};

bool viewers_include(const struct viewers *viewers, const char *key) {
    for (size_t i = 0; i < LIVE_MAX_VIEWERS; i++)
        if (viewers->places[i].channel && (!key || text_equals(viewers->places[i].key, key)))
            return true;
    return false;
}

static void update_capture(struct viewers *viewers) {
    capture_watch(viewers->session->capture, viewers->glancing || viewers_include(viewers, NULL));
}

/* A person in control has to see what they type, and could uncover any field by hand. */
static void offer_frame(struct viewer *viewer) {
    const struct session *session = viewer->viewers->session;
    bool has_control = text_equals(takeover_holder(session->takeover), viewer->key);
    const struct picture *picture =
        capture_picture(session->capture, has_control ? PICTURE_AS_DRAWN : PICTURE_WITH_COVER);
    if (!viewer->channel || !viewer->waits || !picture->jpeg.len ||
        picture->number == viewer->frame_number || channel_queued(viewer->channel))
        return;
    struct live_frame head = {picture->page_width, picture->cover};
    struct span parts[] = {{(const char *)&head, sizeof head}, bytes_span(&picture->jpeg)};
    viewer->waits = false;
    viewer->frame_number = picture->number;
    channel_send_data(viewer->channel, parts, COUNT(parts), true);
}

static bool lacks_painter(const struct viewers *viewers) {
    const struct capture *capture = viewers->session->capture;
    return capture_picture(capture, PICTURE_WITH_COVER)->cover.count &&
           !capture_paints_covers(capture);
}

static bool has_answer(const struct viewers *viewers) {
    return lacks_painter(viewers) ||
           capture_picture(viewers->session->capture, PICTURE_PAINTED)->jpeg.len;
}

static void answer_asks(struct viewers *viewers) {
    const struct picture *picture = capture_picture(viewers->session->capture, PICTURE_PAINTED);
    struct control *control = viewers->session->control;
    size_t index;
    json_t *ask;
    json_array_foreach (viewers->asks, index, ask) {
        bool is_known = json_int_or(ask, "known", 0) == picture->number;
        if (lacks_painter(viewers))
            control_refuse(control, ask,
                           &(struct error){ERR_UNAVAILABLE,
                                           "the page shows masked text, which only a session with "
                                           "video can cover in a picture; use the live view"});
        else if (picture->jpeg.len)
            control_answer(control, ask,
                           json_pack("{sI ss*}", "number", (json_int_t)picture->number, "jpeg",
                                     is_known ? NULL : picture->jpeg.data));
        else
            control_refuse(
                control, ask,
                &(struct error){ERR_UNAVAILABLE, "the page has drawn nothing yet; try again"});
    }
    json_array_clear(viewers->asks);
}

void viewers_new_frame(struct viewers *viewers) {
    for (size_t i = 0; i < LIVE_MAX_VIEWERS; i++)
        if (viewers->places[i].channel)
            offer_frame(&viewers->places[i]);
    if (has_answer(viewers))
        answer_asks(viewers);
}

static void glance_over(void *user) {
    struct viewers *viewers = user;
    viewers->glancing = false;
    answer_asks(viewers);
    update_capture(viewers);
}

void viewers_show_screen(struct viewers *viewers, json_t *note) {
    bool has_frame = has_answer(viewers);
    viewers->glancing = true;
    (has_frame ? timer_start : timer_ensure)(viewers->glance, GLANCE_MS);
    update_capture(viewers);
    json_array_append(viewers->asks, note);
    if (has_frame || json_array_size(viewers->asks) >= MAX_ASKS)
        answer_asks(viewers);
}

static void on_note(void *user, const char *type, json_t *note) {
    struct viewer *viewer = user;
    if (text_equals(type, "input")) {
        hand_input(viewer->viewers->session, viewer->key, json_text_at(note, "method"),
                   json_object_get(note, "params"));
    } else if (text_equals(type, "next")) {
        viewer->waits = true;
        offer_frame(viewer);
    }
}

static void on_drain(void *user) {
    offer_frame(user);
}

static void on_gone(void *user) {
    struct viewer *viewer = user;
    takeover_note_presence(viewer->viewers->session->takeover, viewer->key);
    viewer->channel = NULL;
    update_capture(viewer->viewers);
}

void viewers_accept(struct viewers *viewers, struct channel *channel, const json_t *greeting) {
    static const struct channel_events events = {on_note, NULL, on_drain, on_gone};
    struct viewer *viewer = viewers->places;
    while (viewer < viewers->places + LIVE_MAX_VIEWERS && viewer->channel)
        viewer++;
    if (viewer == viewers->places + LIVE_MAX_VIEWERS ||
        viewers->session->state != SESSION_RUNNING) {
        channel_close(channel);
        return;
    }
    struct video_size size = capture_size(viewers->session->capture);
    *viewer = (struct viewer){.viewers = viewers, .channel = channel};
    TEXT_SET(viewer->key, json_text_at(greeting, "key"));
    channel_hand_over(channel, &events, viewer);
    channel_send_note(channel, json_pack("{ss si si}", "type", "accepted", "width", size.width,
                                         "height", size.height));
    update_capture(viewers);
}

void viewers_close(struct viewers *viewers, const char *key) {
    for (struct viewer *viewer = viewers->places; viewer < viewers->places + LIVE_MAX_VIEWERS;
         viewer++) {
        if (!viewer->channel || (key && !text_equals(viewer->key, key)))
            continue;
        channel_close(viewer->channel);
        on_gone(viewer);
    }
}

struct viewers *viewers_new(struct session *session) {
    struct viewers *viewers = memory_new(sizeof *viewers);
    viewers->session = session;
    viewers->asks = json_array();
    viewers->glance = timer_new(session->loop, glance_over, viewers);
    timer_unref(viewers->glance);
    return viewers;
}

void viewers_free(struct viewers *viewers) {
    timer_free(viewers->glance);
    json_decref(viewers->asks);
    free(viewers);
}
