#include "recorder/video/video.h"

#include "base/memory.h"
#include "base/os/channel.h"
#include "base/os/fd_message.h"
#include "base/os/process.h"
#include "base/text.h"

#define LONGEST_SIDE 1920
#define QUEUE_LIMIT (4 * MIB)

struct video {
    struct process *process; /* NULL once it has exited */
    struct channel *channel;
    const struct video_events *events; /* NULL once freed, while the exit is awaited */
    void *user;
};

struct video_size video_canvas(int viewport_width, int viewport_height) {
    int longer = viewport_width > viewport_height ? viewport_width : viewport_height;
    int shown = longer < LONGEST_SIDE ? longer : LONGEST_SIDE;
    return (struct video_size){(viewport_width * shown / longer + 1) & ~1,
                               (viewport_height * shown / longer + 1) & ~1};
}

static void on_message(void *user, const char *type, json_t *message) {
    struct video *video = user;
    if (text_equals(type, "ready"))
        video->events->on_ready(video->user);
    else if (text_equals(type, "skipped"))
        video->events->on_skipped(video->user, json_int_or(message, "ms", 0));
    else if (text_equals(type, "painted"))
        video->events->on_painted(video->user, json_int_or(message, "number", 0),
                                  json_span(json_at(message, "jpeg")));
}

static void on_drain(void *user) {
    struct video *video = user;
    video->events->on_drain(video->user);
}

static void on_end(void *user) {
    ((struct video *)user)->channel = NULL;
}

static void on_process_exit(void *user, int status) {
    struct video *video = user;
    video->process = NULL;
    channel_close(video->channel);
    video->channel = NULL;
    if (video->events)
        video->events->on_finished(video->user, status == 0);
    else
        free(video);
}

/* These two set `process`, and return our end of its socket, or -1. */
static int adopt_recorder(uv_loop_t *loop, struct video *video, struct span forked,
                          struct error *err) {
    int64_t pid = 0, fd = -1;
    text_to_number(span_cut(&forked, ' '), 1, INT32_MAX, &pid);
    text_to_number(forked, 0, INT32_MAX, &fd);
    video->process = process_adopt(loop, (pid_t)pid, on_process_exit, video, err);
    return video->process ? (int)fd : -1;
}

static int start_recorder(uv_loop_t *loop, struct video *video, struct error *err) {
    AUTO_FD int ours = -1, theirs = -1;
    if (!process_socket_pair(&ours, &theirs, err))
        return -1;
    const char *argv[] = {"vitrine-recorder", VIDEO_ARGUMENT, NULL};
    int fds[] = {-1, -1, STDERR_FILENO, [VIDEO_CHANNEL_FD] = theirs};
    struct process_spec spec = {argv, fds, COUNT(fds), false, on_process_exit, video};
    video->process = process_start(loop, &spec, err);
    return video->process ? take_fd(&ours) : -1;
}

struct video *video_new(uv_loop_t *loop, int fd, struct video_size canvas, uid_t uid,
                        const struct video_events *events, void *user, struct error *err) {
    static const struct channel_events channel_events = {on_message, NULL, on_drain, on_end};
    struct video *video = memory_new(sizeof *video);
    *video = (struct video){.events = events, .user = user};
    const char *forked = getenv(VIDEO_FORKED);
    AUTO_FD int ours = forked ? adopt_recorder(loop, video, span_of(forked), err)
                              : start_recorder(loop, video, err);
    struct video_order order = {canvas, uid};
    if (ours < 0 ||
        !fd_message_send(ours, &(struct fd_message){&order, sizeof order, {fd}, 1}, err)) {
        video_free(video);
        return NULL;
    }
    video->channel = channel_new(loop, take_fd(&ours), &channel_events, video);
    return video;
}

void video_start(struct video *video, int64_t steady_ms) {
    channel_send_note(video->channel,
                      json_pack("{ss sI}", "type", "start", "steadyMs", (json_int_t)steady_ms));
}

void video_submit(struct video *video, const struct video_frame *frame, struct span jpeg_base64) {
    struct span parts[] = {{(const char *)frame, sizeof *frame}, jpeg_base64};
    if (jpeg_base64.len <= VIDEO_FRAME_LIMIT)
        channel_send_data(video->channel, parts, COUNT(parts), true);
    else
        video->events->on_skipped(video->user, frame->ms);
}

bool video_is_behind(const struct video *video) {
    return video->channel && channel_queued(video->channel) > QUEUE_LIMIT;
}

void video_stop(struct video *video, int64_t end_ms) {
    channel_send_note(video->channel,
                      json_pack("{ss sI}", "type", "end", "ms", (json_int_t)end_ms));
}

void video_free(struct video *video) {
    if (!video)
        return;
    channel_close(video->channel);
    video->channel = NULL;
    video->events = NULL;
    if (video->process)
        process_kill(video->process);
    else
        free(video);
}
