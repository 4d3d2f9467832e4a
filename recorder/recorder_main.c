/* vitrine-recorder WIDTH HEIGHT UID: turns one session's frames into its video.
 *
 * Descriptor 3 is the video file, and 4 a channel to the session host, which sends the notes
 * {"type": "start", "steadyMs"} and {"type": "end", "ms"}, and between them frames: eight bytes of
 * position in milliseconds, then a JPEG in base64, as Chromium sent it. If the host dies, the video
 * is finished all the same. With --check, it only tries the codecs. */
#include "base/channel.h"
#include "base/clock.h"
#include "base/confine.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/text.h"
#include "recorder/canvas.h"
#include "recorder/encoder.h"
#include "recorder/video.h"

#include <fcntl.h>
#include <libavutil/base64.h>
#include <libavutil/log.h>
#include <sys/resource.h>

#define NICENESS 10
#define LAST_PICTURE_MS 40
#define LONG_PICTURE_MS 150

struct recording {
    int fd, width, height;
    struct channel *channel;
    struct timer *still;
    struct canvas *canvas;
    struct encoder *encoder;
    struct bytes frame;
    int64_t start_steady_ms, last_ms;
    bool failed;
};

static bool show(struct recording *recording, int64_t ms, bool flush, struct error *err) {
    recording->last_ms = ms;
    return encoder_add(recording->encoder, canvas_picture(recording->canvas), ms, flush, err);
}

/* Opened at the first need, so that a recorder which waits in the pool stays small. */
static bool open_video(struct recording *recording, struct error *err) {
    if (recording->encoder)
        return true;
    recording->canvas = canvas_new(recording->width, recording->height, err);
    if (recording->canvas)
        recording->encoder = encoder_new(recording->fd, recording->width, recording->height, err);
    return recording->encoder && show(recording, 0, false, err);
}

static void stop(struct recording *recording, const struct error *failure) {
    if (failure)
        log_error("recorder: %s", failure->message);
    recording->failed = failure != NULL;
    channel_close(recording->channel);
    timer_stop(recording->still);
}

/* Some players end with the start of the last picture, so one starts just before the end. */
static void finish(struct recording *recording, int64_t end_ms) {
    struct error err;
    bool ok =
        !recording->start_steady_ms ||
        (open_video(recording, &err) && show(recording, end_ms - LAST_PICTURE_MS, false, &err) &&
         encoder_finish(recording->encoder, end_ms, &err));
    stop(recording, ok ? NULL : &err);
}

static void page_is_still(void *user) {
    struct recording *recording = user;
    struct error err;
    if (!open_video(recording, &err) || !show(recording, recording->last_ms + 1, true, &err))
        stop(recording, &err);
}

static bool take_frame(struct recording *recording, struct error *err) {
    int64_t ms = 0;
    struct bytes *frame = &recording->frame;
    if (frame->len <= sizeof ms || !open_video(recording, err))
        return frame->len <= sizeof ms;
    memcpy(&ms, frame->data, sizeof ms);
    /* Tools that seek give the first picture at or after the time asked for, not the one on show.
     * So a picture that has stood for a while is repeated at its very end. */
    if (ms - recording->last_ms > LONG_PICTURE_MS && !show(recording, ms - 2, false, err))
        return false;
    AUTO_FREE char *jpeg = memory_new(frame->len);
    int len = av_base64_decode((uint8_t *)jpeg, frame->data + sizeof ms, (int)frame->len);
    if (len <= 0 || !canvas_draw_jpeg(recording->canvas, (struct span){jpeg, (size_t)len}, err)) {
        channel_send_note(recording->channel,
                          json_pack("{ss sI}", "type", "skipped", "ms", (json_int_t)ms));
        return true;
    }
    timer_start(recording->still, ENCODER_FRAGMENT_MS);
    return show(recording, ms, false, err);
}

static void on_data(void *user, struct span piece, bool last) {
    struct recording *recording = user;
    struct error err;
    if (!bytes_add(&recording->frame, piece, &err) || (last && !take_frame(recording, &err)))
        stop(recording, &err);
    if (last)
        recording->frame.len = 0;
}

static void on_note(void *user, const char *type, json_t *note) {
    struct recording *recording = user;
    if (text_equals(type, "start")) {
        recording->start_steady_ms = json_int_or(note, "steadyMs", 0);
        timer_start(recording->still, ENCODER_FRAGMENT_MS);
    } else if (text_equals(type, "end")) {
        finish(recording, json_int_or(note, "ms", 0));
    }
}

static void on_host_gone(void *user) {
    struct recording *recording = user;
    recording->channel = NULL;
    finish(recording, clock_steady_ms() - recording->start_steady_ms);
}

static bool record(struct recording *recording, uid_t uid, struct error *err) {
    static const struct channel_events events = {on_note, on_data, NULL, on_host_gone};
    uv_loop_t *loop = uv_default_loop();
    setpriority(PRIO_PROCESS, 0, NICENESS);
    recording->channel = channel_new(loop, VIDEO_CHANNEL_FD, &events, recording);
    recording->still = timer_new(loop, page_is_still, recording);
    if (!process_drop_privileges(uid, err) || !confine_self(CONFINE_DESCRIPTORS, err))
        return false;
    channel_send_note(recording->channel, json_pack("{ss}", "type", "ready"));
    uv_run(loop, UV_RUN_DEFAULT);
    return true;
}

int main(int argc, char **argv) {
    int64_t width = 64, height = 64, uid = 0;
    bool check = argc == 2 && text_equals(argv[1], "--check");
    if (!check && (argc != 4 || !text_to_number(span_of(argv[1]), 2, 4096, &width) ||
                   !text_to_number(span_of(argv[2]), 2, 4096, &height) ||
                   !text_to_number(span_of(argv[3]), 0, UINT32_MAX, &uid))) {
        fputs("vitrine-recorder is started by `vitrine serve`.\n", stderr);
        return 2;
    }
    if (!process_prepare())
        return 1;
    av_log_set_level(AV_LOG_QUIET);
    struct recording recording = {
        .fd = check ? open("/dev/null", O_WRONLY | O_CLOEXEC) : VIDEO_FILE_FD,
        .width = (int)width,
        .height = (int)height,
        .frame.limit = VIDEO_FRAME_LIMIT + sizeof(int64_t),
    };
    struct error err;
    bool ok = check ? open_video(&recording, &err) : record(&recording, (uid_t)uid, &err);
    if (check)
        puts(ok ? av_version_info() : err.message);
    else if (!ok)
        log_error("recorder: %s", err.message);
    encoder_free(recording.encoder);
    canvas_free(recording.canvas);
    bytes_clear(&recording.frame);
    return !ok || recording.failed;
}
