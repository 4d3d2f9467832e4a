#include "base/os/channel.h"

#include "base/memory.h"

#define HEADER_SIZE 5

enum frame_kind { FRAME_MESSAGE = 'N', FRAME_PART = 'P', FRAME_LAST = 'L' };

struct channel {
    struct stream *stream;
    const struct channel_events *events;
    void *user;
    unsigned char header[HEADER_SIZE];
    size_t header_len, remaining;
    struct bytes message;
    bool closed;
};

void channel_close(struct channel *channel) {
    if (!channel || channel->closed)
        return;
    channel->closed = true;
    stream_close(channel->stream);
}

void channel_finish(struct channel *channel) {
    if (!channel || channel->closed)
        return;
    channel->closed = true;
    stream_finish(channel->stream);
}

static void on_stream_end(void *user, bool failed) {
    (void)failed;
    struct channel *channel = user;
    channel_close(channel);
    channel->events->on_end(channel->user);
}

static bool deliver(struct channel *channel, struct span piece) {
    bool whole = channel->remaining == 0;
    if (channel->header[0] != FRAME_MESSAGE) {
        if (!channel->events->on_data)
            return false;
        channel->events->on_data(channel->user, piece, whole && channel->header[0] == FRAME_LAST);
        return true;
    }
    struct error err;
    if (!bytes_add(&channel->message, piece, &err))
        return false;
    if (!whole)
        return true;
    json_auto_t *message = json_loadb(channel->message.data, channel->message.len, 0, NULL);
    bytes_clear(&channel->message);
    const char *type = json_text_at(message, "type");
    if (type)
        channel->events->on_note(channel->user, type, message);
    return type != NULL;
}

static void on_stream_data(void *user, struct span data) {
    struct channel *channel = user;
    while (data.len && !channel->closed) {
        if (channel->header_len < HEADER_SIZE) {
            channel->header[channel->header_len++] = (unsigned char)data.data[0];
            data = span_from(data, 1);
            if (channel->header_len < HEADER_SIZE)
                continue;
            for (size_t i = 1; i < HEADER_SIZE; i++)
                channel->remaining = channel->remaining << 8 | channel->header[i];
            if (channel->remaining && !data.len)
                return;
        }
        struct span piece = {data.data,
                             data.len < channel->remaining ? data.len : channel->remaining};
        data = span_from(data, piece.len);
        channel->remaining -= piece.len;
        if (!channel->remaining)
            channel->header_len = 0;
        if (!deliver(channel, piece))
            on_stream_end(channel, true);
    }
}

static void on_stream_drain(void *user) {
    struct channel *channel = user;
    if (channel->events->on_drain)
        channel->events->on_drain(channel->user);
}

static void on_stream_closed(void *user) {
    struct channel *channel = user;
    bytes_clear(&channel->message);
    free(channel);
}

struct channel *channel_new(uv_loop_t *loop, int fd, const struct channel_events *events,
                            void *user) {
    static const struct stream_events stream_events = {on_stream_data, on_stream_drain,
                                                       on_stream_end, on_stream_closed};
    struct channel *channel = memory_new(sizeof *channel);
    channel->message.limit = CHANNEL_NOTE_LIMIT;
    channel->stream = stream_new(loop, fd, &stream_events, channel);
    channel_hand_over(channel, events, user);
    return channel;
}

void channel_hand_over(struct channel *channel, const struct channel_events *events, void *user) {
    channel->events = events;
    channel->user = user;
}

static void send_frame(struct channel *channel, enum frame_kind kind, const struct span *parts,
                       size_t count) {
    char header[HEADER_SIZE] = {(char)kind};
    struct span all[STREAM_MAX_PARTS] = {{header, sizeof header}};
    size_t len = 0;
    for (size_t i = 0; i < count; i++) {
        all[i + 1] = parts[i];
        len += parts[i].len;
    }
    for (size_t i = HEADER_SIZE - 1; i > 0; i--, len >>= 8)
        header[i] = (char)(len & 0xff);
    if (channel && !channel->closed)
        stream_write_parts(channel->stream, all, count + 1);
}

void channel_send_note(struct channel *channel, json_t *message) {
    AUTO_FREE char *text = json_compact(message);
    struct span content = span_of(text);
    json_decref(message);
    send_frame(channel, FRAME_MESSAGE, &content, 1);
}

void channel_send_data(struct channel *channel, const struct span *parts, size_t count, bool last) {
    send_frame(channel, last ? FRAME_LAST : FRAME_PART, parts, count);
}

size_t channel_queued(const struct channel *channel) {
    return stream_queued(channel->stream);
}

void channel_pause(struct channel *channel, bool paused) {
    if (!channel->closed)
        stream_pause(channel->stream, paused);
}
