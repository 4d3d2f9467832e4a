/* The frames of the screencast, on their way from the browser to whoever may see them. Each waits
 * here until its cover is known (covers.h). A frame whose cover cannot be found is held back, and
 * if that goes on, the picture is covered whole. The host decodes no image, so the recorder or the
 * viewer paints the cover. */
#pragma once
#include "orchestrator/session/video/covers.h"

struct frame_queue;
extern const struct part frame_queue_part;

struct screen_frame {
    struct bytes jpeg; /* in base64; empty if there is no frame */
    int64_t number;    /* the same for the same picture */
    int64_t ms;        /* its position in the video */
    double page_width; /* in CSS pixels */
    struct frame_source source;
    struct cover cover; /* still to be painted */
};

enum frame_stage {
    FRAME_AS_DRAWN, /* only the person in control may see this */
    FRAME_WITH_COVER,
    FRAME_PAINTED, /* anyone may have these bytes */
    FRAME_STAGES,
};

struct frame_queue_events {
    /* There is a newer frame at that stage, though it may show the same picture. */
    void (*on_frame)(void *user, enum frame_stage stage);
    void (*on_held_back)(void *user);
    void (*on_stale)(void *user); /* a new frame is wanted, even if the page has not changed */
};

struct frame_queue *frame_queue_new(uv_loop_t *loop, struct covers *covers);
void frame_queue_subscribe(struct frame_queue *queue, const struct frame_queue_events *events,
                           void *user);

/* Copies `jpeg`, and the time, width and source of `about`. False if the picture has not changed.
 */
bool frame_queue_add(struct frame_queue *queue, struct span jpeg, const struct screen_frame *about);
void frame_queue_add_painted(struct frame_queue *queue, int64_t number, struct span jpeg);
void frame_queue_forget(struct frame_queue *queue);

/* It is valid until the next frame. */
const struct screen_frame *frame_queue_newest(const struct frame_queue *queue,
                                              enum frame_stage stage);
/* Whether the newest frame has been through every stage. */
bool frame_queue_is_settled(const struct frame_queue *queue);

/* The video has its last frame, and on_frame does not fire again. */
void frame_queue_close(struct frame_queue *queue);
bool frame_queue_is_closed(const struct frame_queue *queue);
