#include "orchestrator/session/operator/viewers.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/wire/messages.h"
#include "recorder/live/live.h"

/* A session without video takes frames only for viewers, and for this long after the server has
 * asked for a picture. */
#define PICTURE_WANTED_MS 5000
#define MAX_QUESTIONS 64

struct viewer {
    struct viewers *viewers;
    struct channel *channel; /* NULL if this slot is free */
    char key[SESSION_KEY_SIZE];
    int64_t frame_number; /* of the last frame that it got */
    bool wants_frame;
};

struct viewers {
    struct session *session;
    struct server_channel *server;
    const struct frame_queue *frames;
    const struct recording *recording;
    struct screencast *screencast;
    struct takeover *takeover;
    struct operator_input *input;
    struct viewer slots[LIVE_MAX_VIEWERS];
    json_t *questions; /* the server's, while there is no picture */
    struct timer *picture_wanted;
    bool is_picture_wanted;
};

/* With NULL, any key counts. */
static bool has_viewer(const struct viewers *viewers, const char *key) {
    for (size_t i = 0; i < LIVE_MAX_VIEWERS; i++)
        if (viewers->slots[i].channel && (!key || text_equals(viewers->slots[i].key, key)))
            return true;
    return false;
}

static void tell_takeover(struct viewers *viewers) {
    const char *holder = session_holder(viewers->session);
    takeover_set_holder_watching(viewers->takeover, holder && has_viewer(viewers, holder));
}

static void tell_screencast(struct viewers *viewers) {
    screencast_set_watched(viewers->screencast,
                           viewers->is_picture_wanted || has_viewer(viewers, NULL));
}

/* The person in control gets frames without covers. They have to see what they type, and could
 * uncover any field by hand. */
static void offer_frame(struct viewer *viewer) {
    const struct viewers *viewers = viewer->viewers;
    if (!viewer->channel || !viewer->wants_frame || channel_queued(viewer->channel))
        return;
    bool has_control = text_equals(session_holder(viewers->session), viewer->key);
    const struct screen_frame *frame =
        frame_queue_newest(viewers->frames, has_control ? FRAME_AS_DRAWN : FRAME_WITH_COVER);
    if (!frame->jpeg.len || frame->number == viewer->frame_number)
        return;
    struct live_frame head = {frame->page_width, frame->cover};
    struct span parts[] = {{(const char *)&head, sizeof head}, bytes_span(&frame->jpeg)};
    viewer->wants_frame = false;
    viewer->frame_number = frame->number;
    channel_send_data(viewer->channel, parts, COUNT(parts), true);
}

/* Only the recorder can paint a cover for the server's picture. */
static bool lacks_painter(const struct viewers *viewers) {
    return frame_queue_newest(viewers->frames, FRAME_WITH_COVER)->cover.count &&
           !recording_is_on(viewers->recording);
}

static bool has_answer(const struct viewers *viewers) {
    return lacks_painter(viewers) || frame_queue_newest(viewers->frames, FRAME_PAINTED)->jpeg.len;
}

static void answer_question(struct viewers *viewers, const json_t *question) {
    static const struct error uncovered = {
        ERR_UNAVAILABLE, "the page shows masked text, which only a session with video can cover in "
                         "a picture; use the live view"};
    static const struct error blank = {ERR_UNAVAILABLE,
                                       "the page has drawn nothing yet; try again"};
    const struct screen_frame *frame = frame_queue_newest(viewers->frames, FRAME_PAINTED);
    bool is_known = json_int_or(question, "known", 0) == frame->number;
    if (lacks_painter(viewers))
        server_channel_refuse(viewers->server, question, &uncovered);
    else if (!frame->jpeg.len)
        server_channel_refuse(viewers->server, question, &blank);
    else
        server_channel_answer(viewers->server, question,
                              json_pack("{sI ss*}", "number", (json_int_t)frame->number, "jpeg",
                                        is_known ? NULL : frame->jpeg.data));
}

static void answer_questions(struct viewers *viewers) {
    for (size_t i = 0; i < json_array_size(viewers->questions); i++)
        answer_question(viewers, json_array_get(viewers->questions, i));
    json_array_clear(viewers->questions);
}

static void offer_to_all(struct viewers *viewers) {
    for (size_t i = 0; i < LIVE_MAX_VIEWERS; i++)
        offer_frame(&viewers->slots[i]);
    if (has_answer(viewers))
        answer_questions(viewers);
}

static void on_frame(void *user, enum frame_stage stage) {
    (void)stage;
    offer_to_all(user);
}

static void on_control_changed(void *user) {
    tell_takeover(user);
    offer_to_all(user);
}

static void on_picture_unwanted(void *user) {
    struct viewers *viewers = user;
    viewers->is_picture_wanted = false;
    answer_questions(viewers);
    tell_screencast(viewers);
}

static void on_screen_message(void *user, json_t *message) {
    struct viewers *viewers = user;
    bool can_answer = has_answer(viewers);
    viewers->is_picture_wanted = true;
    /* Further questions do not put off the answer to one that waits. */
    if (can_answer)
        timer_start(viewers->picture_wanted, PICTURE_WANTED_MS);
    else
        timer_ensure(viewers->picture_wanted, PICTURE_WANTED_MS);
    tell_screencast(viewers);
    json_array_append(viewers->questions, message);
    if (can_answer || json_array_size(viewers->questions) >= MAX_QUESTIONS)
        answer_questions(viewers);
}

static void on_viewer_message(void *user, const char *type, json_t *message) {
    struct viewer *viewer = user;
    if (text_equals(type, "input")) {
        operator_input_send(viewer->viewers->input, viewer->key, json_text_at(message, "method"),
                            json_object_get(message, "params"));
    } else if (text_equals(type, "next")) {
        viewer->wants_frame = true;
        offer_frame(viewer);
    }
}

static void on_viewer_drained(void *user) {
    offer_frame(user);
}

static void on_viewer_gone(void *user) {
    struct viewer *viewer = user;
    viewer->channel = NULL;
    tell_takeover(viewer->viewers);
    tell_screencast(viewer->viewers);
}

static struct viewer *free_slot(struct viewers *viewers) {
    for (size_t i = 0; i < LIVE_MAX_VIEWERS; i++)
        if (!viewers->slots[i].channel)
            return &viewers->slots[i];
    return NULL;
}

static void accept_viewer(void *user, struct channel *channel, const json_t *greeting) {
    static const struct channel_events events = {on_viewer_message, NULL, on_viewer_drained,
                                                 on_viewer_gone};
    struct viewers *viewers = user;
    struct viewer *viewer = free_slot(viewers);
    if (!viewer || viewers->session->state != SESSION_RUNNING) {
        channel_close(channel);
        return;
    }
    struct video_size size = recording_canvas(viewers->recording);
    *viewer = (struct viewer){.viewers = viewers, .channel = channel};
    TEXT_SET(viewer->key, json_text_at(greeting, "key"));
    channel_hand_over(channel, &events, viewer);
    channel_send_note(channel, json_pack("{ss si si}", "type", MESSAGE_ACCEPTED, "width",
                                         size.width, "height", size.height));
    tell_takeover(viewers);
    tell_screencast(viewers);
}

/* With NULL, any key counts. */
static void close_viewers(struct viewers *viewers, const char *key) {
    for (size_t i = 0; i < LIVE_MAX_VIEWERS; i++) {
        struct viewer *viewer = &viewers->slots[i];
        if (!viewer->channel || (key && !text_equals(viewer->key, key)))
            continue;
        channel_close(viewer->channel);
        on_viewer_gone(viewer);
    }
}

static void on_key_revoked_message(void *user, json_t *message) {
    struct viewers *viewers = user;
    const char *key = json_text_or(message, "key", "");
    close_viewers(viewers, key);
    takeover_revoke(viewers->takeover, key);
}

static void close_all(void *user) {
    close_viewers(user, NULL);
}

struct viewers *viewers_new(struct session *session, struct server_channel *server,
                            struct frame_queue *frames, const struct recording *recording,
                            struct screencast *screencast, struct takeover *takeover,
                            struct operator_input *input) {
    static const struct session_events session_events = {.on_control_changed = on_control_changed};
    static const struct frame_queue_events frame_events = {.on_frame = on_frame};
    struct viewers *viewers = memory_new(sizeof *viewers);
    *viewers = (struct viewers){session,    server,   frames, recording,
                                screencast, takeover, input,  .questions = json_array()};
    viewers->picture_wanted = timer_new(session->loop, on_picture_unwanted, viewers);
    timer_unref(viewers->picture_wanted);
    session_subscribe(session, &session_events, viewers);
    frame_queue_subscribe(frames, &frame_events, viewers);
    server_channel_on_greeting(server, MESSAGE_VIEWER, accept_viewer, viewers);
    server_channel_on_message(server, MESSAGE_SCREEN, on_screen_message, viewers);
    server_channel_on_message(server, MESSAGE_KEY_REVOKED, on_key_revoked_message, viewers);
    return viewers;
}

static void destroy(void *user) {
    struct viewers *viewers = user;
    timer_free(viewers->picture_wanted);
    json_decref(viewers->questions);
    free(viewers);
}

const struct part viewers_part = {.close = close_all, .free = destroy};
