/* The session host's handle on its recorder program. Thread: the event loop. */
#pragma once
#include "base/bytes.h"
#include "base/os/loop.h"
#include "recorder/video/cover.h"

#define VIDEO_ARGUMENT "--record"
#define VIDEO_CHANNEL_FD 3
#define VIDEO_FORKED "VITRINE_RECORDER" /* set by the launcher: the recorder's pid and socket */
#define VIDEO_FRAME_LIMIT ((size_t)32 << 20)

struct video;

struct video_size {
    int width, height;
};

/* The first thing on the recorder's socket, in a message with the video's file. */
struct video_order {
    struct video_size canvas;
    uid_t uid;
};

/* What comes before each frame's JPEG. */
struct video_frame {
    int64_t ms, number;
    struct cover cover;
};

/* The canvas for a viewport: even in both directions, and at most 1920 pixels on its longer side.
 */
struct video_size video_canvas(int viewport_width, int viewport_height);

struct video_events {
    void (*on_ready)(void *user);
    void (*on_drain)(void *user);               /* it has caught up */
    void (*on_skipped)(void *user, int64_t ms); /* it could not decode a frame */
    /* A frame that had a cover, with that painted: a JPEG in base64. */
    void (*on_painted)(void *user, int64_t number, struct span jpeg);
    void (*on_finished)(void *user, bool whole); /* once, last; also if it dies unasked */
};

/* Takes over the recorder that the launcher forked, or else starts one.
 * Borrows `fd`. Keeps `events` and `user`. The recorder runs as `uid` if the host is root. */
struct video *video_new(uv_loop_t *loop, int fd, struct video_size canvas, uid_t uid,
                        const struct video_events *events, void *user, struct error *err);
void video_start(struct video *video, int64_t steady_ms); /* the moment of position 0 */
void video_submit(struct video *video, const struct video_frame *frame, struct span jpeg_base64);
/* While this is true, ask the browser for no more frames: that bounds the queue. */
bool video_is_behind(const struct video *video);
void video_stop(struct video *video, int64_t end_ms); /* leads to on_finished */
void video_free(struct video *video);                 /* kills it, unless it has finished */
