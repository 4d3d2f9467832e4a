/* vitrine-recorder --record: turns one session's frames into its video.
 *
 * Descriptor 3 leads to the session host. That sends a struct video_order, and from then on it is a
 * channel, with the messages {"type": "start", "steadyMs"} and {"type": "end", "ms"}, and between
 * them frames: a struct video_frame, then a JPEG in base64, as Chromium sent it. One that has a
 * cover goes back with that painted, as {"type": "painted", "number", "jpeg"}. If the host dies,
 * the video is finished all the same. With --launcher, it forks such recorders (see launcher.h).
 * With --check, it only tries the codecs. With --picture MS, it prints a JPEG of the video that is
 * its descriptor 3. */
#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/channel.h"
#include "base/os/confine.h"
#include "base/os/fd_message.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "recorder/video/canvas.h"
#include "recorder/video/encoder.h"
#include "recorder/video/launcher.h"
#include "recorder/video/picture.h"
#include "recorder/video/video.h"

#include <fcntl.h>
#include <libavutil/base64.h>
#include <libavutil/log.h>
#include <malloc.h>
#include <sys/resource.h>

#define NICENESS 10
#define LAST_PICTURE_MS 40
#define LONG_PICTURE_MS 150
/* The recorder frees its encoder while the page is still, and each restart costs a keyframe. So if
 * the last rest was shorter than SHORT_REST_MS, it waits that long before it rests again. */
#define REST_AFTER_MS 500
#define SHORT_REST_MS 20000

struct recording {
    int fd;
    struct video_size size;
    struct channel *channel;
    struct timer *still, *rest;
    struct canvas *canvas; /* NULL while at rest */
    struct encoder *encoder;
    struct bytes frame;
    int64_t start_steady_ms, last_ms;
    bool was_soon_woken, failed;
};

static AVFrame *picture_of(struct recording *recording) {
    return recording->canvas ? canvas_picture(recording->canvas) : NULL;
}

static bool show(struct recording *recording, int64_t ms, struct error *err) {
    recording->last_ms = ms;
    return encoder_add(recording->encoder, picture_of(recording), ms, false, err);
}

/* The recorder opens its codecs only when it first needs them, so that it stays small in the pool.
 */
static bool open_video(struct recording *recording, struct error *err) {
    struct video_size size = recording->size;
    if (recording->encoder)
        return true;
    recording->canvas = canvas_new(size.width, size.height, err);
    if (recording->canvas)
        recording->encoder = encoder_new(recording->fd, size.width, size.height, err);
    return recording->encoder && show(recording, 0, err);
}

static void drop_pictures(struct recording *recording) {
    canvas_free(recording->canvas);
    recording->canvas = NULL;
    if (!recording->frame.len) /* else one is on its way */
        bytes_clear(&recording->frame);
}

static void stop(struct recording *recording, const struct error *failure) {
    if (failure)
        log_error("recorder: %s", failure->message);
    recording->failed = failure != NULL;
    channel_close(recording->channel);
    timer_stop(recording->still);
    timer_stop(recording->rest);
}

/* Some players stop at the start of the last picture, so this repeats it just before the end. */
static bool write_end(struct recording *recording, int64_t end_ms, struct error *err) {
    if (!open_video(recording, err))
        return false;
    if (!encoder_repeat(recording->encoder, picture_of(recording), end_ms - LAST_PICTURE_MS, false,
                        err))
        return false;
    return encoder_finish(recording->encoder, end_ms, err);
}

static void finish(struct recording *recording, int64_t end_ms) {
    struct error err;
    bool ok = !recording->start_steady_ms || write_end(recording, end_ms, &err);
    stop(recording, ok ? NULL : &err);
}

static void on_page_still(void *user) {
    struct recording *recording = user;
    struct error err;
    timer_start(recording->rest, recording->was_soon_woken ? SHORT_REST_MS : REST_AFTER_MS);
    if (!open_video(recording, &err) || !encoder_repeat(recording->encoder, picture_of(recording),
                                                        ++recording->last_ms, true, &err))
        stop(recording, &err);
}

static void on_rest_due(void *user) {
    struct recording *recording = user;
    struct error err;
    if (!encoder_rest(recording->encoder, picture_of(recording), &err))
        stop(recording, &err);
    drop_pictures(recording);
    malloc_trim(0);
}

static bool draw(struct canvas *canvas, struct span base64, struct error *err) {
    AUTO_FREE char *jpeg = memory_new(base64.len);
    int len = av_base64_decode((uint8_t *)jpeg, base64.data, (int)base64.len);
    return len > 0 && canvas_draw_jpeg(canvas, (struct span){jpeg, (size_t)len}, err);
}

static bool paint_cover(struct recording *recording, const struct video_frame *head,
                        struct error *err) {
    AUTO_BYTES struct bytes jpeg = {.limit = VIDEO_FRAME_LIMIT / 2};
    if (!head->cover.count)
        return true;
    if (!canvas_cover(recording->canvas, &head->cover, err) ||
        !canvas_write_jpeg(recording->canvas, &jpeg, err))
        return false;
    channel_send_note(recording->channel,
                      json_pack("{ss sI so}", "type", "painted", "number", (json_int_t)head->number,
                                "jpeg", json_base64(jpeg.data, jpeg.len)));
    return true;
}

static bool take_frame(struct recording *recording, struct error *err) {
    struct video_frame head;
    struct span frame = bytes_span(&recording->frame);
    if (frame.len <= sizeof head)
        return true;
    if (!open_video(recording, err))
        return false;
    memcpy(&head, frame.data, sizeof head);
    int64_t ms = head.ms;
    int64_t stood_ms = ms - recording->last_ms;
    AVFrame *before = picture_of(recording);
    /* Tools that seek give the first picture at or after the time asked for, not the one on show.
     * So a picture that has stood for a while is repeated at its very end. */
    bool repeats = stood_ms > LONG_PICTURE_MS;
    if (before && repeats && !encoder_repeat(recording->encoder, before, ms - 2, false, err))
        return false;
    if (!before) {
        recording->was_soon_woken = stood_ms < SHORT_REST_MS;
        recording->canvas = canvas_new(recording->size.width, recording->size.height, err);
        if (!recording->canvas)
            return false;
    }
    if (!draw(recording->canvas, span_from(frame, sizeof head), err)) {
        if (!before)
            drop_pictures(recording);
        channel_send_note(recording->channel,
                          json_pack("{ss sI}", "type", "skipped", "ms", (json_int_t)ms));
        return true;
    }
    timer_stop(recording->rest);
    timer_start(recording->still, ENCODER_FRAGMENT_MS);
    if (!paint_cover(recording, &head, err))
        return false;
    if (!before && !encoder_repeat(recording->encoder, NULL, ms - 2, false, err))
        return false;
    return show(recording, ms, err);
}

static void on_data(void *user, struct span piece, bool last) {
    struct recording *recording = user;
    struct error err;
    if (!bytes_add(&recording->frame, piece, &err) || (last && !take_frame(recording, &err)))
        stop(recording, &err);
    if (last)
        recording->frame.len = 0;
}

static void on_message(void *user, const char *type, json_t *message) {
    struct recording *recording = user;
    if (text_equals(type, "start")) {
        recording->start_steady_ms = json_int_or(message, "steadyMs", 0);
        timer_start(recording->still, ENCODER_FRAGMENT_MS);
    } else if (text_equals(type, "end")) {
        finish(recording, json_int_or(message, "ms", 0));
    }
}

static void on_host_gone(void *user) {
    struct recording *recording = user;
    recording->channel = NULL;
    finish(recording, clock_steady_ms() - recording->start_steady_ms);
}

static void recording_clear(struct recording *recording) {
    encoder_free(recording->encoder);
    canvas_free(recording->canvas);
    bytes_clear(&recording->frame);
}

/* Where the scheduler groups processes by session, niceness counts only within a group, and the
 * browser has a group of its own. The kernel takes ten changes to groups a second, and may refuse.
 */
static void run_behind_the_page(void) {
    setpriority(PRIO_PROCESS, 0, NICENESS);
    AUTO_FD int group = setsid() < 0 ? -1 : open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC);
    if (group >= 0)
        dprintf(group, "%d", NICENESS);
}

static bool record(struct recording *recording, struct error *err) {
    static const struct channel_events events = {on_message, on_data, NULL, on_host_gone};
    struct video_order order;
    struct fd_message message = {.record = &order, .size = sizeof order};
    if (!fd_message_receive(VIDEO_CHANNEL_FD, &message, err))
        return true; /* the host has ended before its launch */
    recording->fd = message.fds[0];
    recording->size = order.canvas;
    uv_loop_t *loop = uv_default_loop();
    run_behind_the_page();
    recording->channel = channel_new(loop, VIDEO_CHANNEL_FD, &events, recording);
    recording->still = timer_new(loop, on_page_still, recording);
    recording->rest = timer_new(loop, on_rest_due, recording);
    if (!process_drop_privileges(order.uid, err) || !confine_self(CONFINE_DESCRIPTORS, err))
        return false;
    channel_send_note(recording->channel, json_pack("{ss}", "type", "ready"));
    uv_run(loop, UV_RUN_DEFAULT);
    return true;
}

static bool try_codecs(struct error *err) {
    AUTO_FD int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct recording trial = {.fd = nowhere, .size = {64, 64}};
    bool ok = open_video(&trial, err);
    recording_clear(&trial);
    return ok;
}

static bool print_picture(int64_t ms) {
    AUTO_BYTES struct bytes jpeg = {.limit = VIDEO_FRAME_LIMIT};
    struct error err;
    av_log_set_level(AV_LOG_QUIET);
    if (process_prepare() && confine_self(CONFINE_DESCRIPTORS, &err) &&
        picture_at(3, ms, &jpeg, &err))
        return file_write_all(STDOUT_FILENO, bytes_span(&jpeg), &err);
    return false;
}

int main(int argc, char **argv) {
    int64_t ms = 0;
    if (argc == 3 && text_equals(argv[1], "--picture") &&
        text_to_number(span_of(argv[2]), 0, INT32_MAX, &ms))
        return !print_picture(ms);
    static const char *const modes[] = {VIDEO_ARGUMENT, LAUNCHER_ARGUMENT, "--check", NULL};
    if (argc != 2 || !text_listed(argv[1], modes)) {
        fputs("vitrine-recorder is started by `vitrine serve`.\n", stderr);
        return 2;
    }
    if (!process_prepare())
        return 1;
    av_log_set_level(AV_LOG_QUIET);
    struct error err;
    if (text_equals(argv[1], "--check")) {
        bool works = try_codecs(&err);
        puts(works ? av_version_info() : err.message);
        return !works;
    }
    if (text_equals(argv[1], LAUNCHER_ARGUMENT)) {
        try_codecs(&err); /* fills the codecs' tables, which all recorders then share */
        malloc_trim(0);
        launcher_serve();
        memset(argv[1], 0, strlen(argv[1]));
        memcpy(argv[1], VIDEO_ARGUMENT, sizeof VIDEO_ARGUMENT); /* for `ps` */
    }
    struct recording recording = {.frame.limit = VIDEO_FRAME_LIMIT + sizeof(struct video_frame)};
    bool ok = record(&recording, &err);
    if (!ok)
        log_error("recorder: %s", err.message);
    int status = !ok || recording.failed;
#ifndef __SANITIZE_ADDRESS__
    _exit(status); /* the seal waits for this, and the libraries' own ends take milliseconds */
#endif
    recording_clear(&recording);
    return status;
}
