#include "base/os/stream.h"

#include "base/memory.h"

#define READ_SIZE (64 * KIB)
#define FINISH_STALL_MS 5000

struct stream {
    uv_pipe_t pipe; /* libuv's pipe handle serves any stream descriptor */
    uv_shutdown_t shutdown;
    const struct stream_events *events;
    void *user;
    struct timer *deadline;
    size_t queued_at_deadline;
    bool paused, read_ended, write_failed, broken, finishing, closed;
};

struct pending_write {
    uv_write_t request;
    char data[];
};

static void on_handle_closed(uv_handle_t *handle) {
    struct stream *stream = (struct stream *)handle;
    if (stream->events->on_closed)
        stream->events->on_closed(stream->user);
    free(stream);
}

void stream_close(struct stream *stream) {
    if (!stream || stream->closed)
        return;
    stream->closed = true;
    timer_free(stream->deadline);
    uv_close((uv_handle_t *)&stream->pipe, on_handle_closed);
}

static void report_end(struct stream *stream, bool failed) {
    if (stream->closed || stream->broken)
        return;
    stream->broken = failed;
    if (!stream->finishing)
        stream->events->on_end(stream->user, failed);
    else if (failed || !stream_queued(stream))
        stream_close(stream);
}

static void allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *buf) {
    (void)handle;
    (void)suggested;
    buf->base = malloc(READ_SIZE); /* per read, so that an idle stream holds no buffer */
    buf->len = buf->base ? READ_SIZE : 0;
}

static void on_read(uv_stream_t *handle, ssize_t n, const uv_buf_t *buf) {
    struct stream *stream = (struct stream *)handle;
    if (n > 0 && !stream->finishing)
        stream->events->on_data(stream->user, (struct span){buf->base, (size_t)n});
    free(buf->base);
    if (n < 0) {
        stream->read_ended = true;
        uv_read_stop(handle);
        report_end(stream, n != UV_EOF);
        /* An owner that waits for on_drain writes no more, so it would never hear of it. */
        if (stream->write_failed)
            report_end(stream, true);
    }
}

struct stream *stream_new(uv_loop_t *loop, int fd, const struct stream_events *events, void *user) {
    struct stream *stream = memory_new(sizeof *stream);
    stream->events = events;
    stream->user = user;
    uv_pipe_init(loop, &stream->pipe, 0);
    if (uv_pipe_open(&stream->pipe, fd) < 0)
        abort(); /* only for a descriptor that is not open */
    uv_read_start((uv_stream_t *)&stream->pipe, allocate, on_read);
    return stream;
}

static void on_written(uv_write_t *request, int status) {
    struct stream *stream = (struct stream *)request->handle;
    free(request);
    if (stream->closed)
        return;
    if (status < 0) {
        stream->write_failed = true;
        /* Unless reading has stopped, it delivers what the peer sent last, and then the end. */
        if (stream->read_ended || stream->paused || stream->finishing)
            report_end(stream, true);
    } else if (stream_queued(stream)) {
        return;
    } else if (!stream->finishing) {
        if (stream->events->on_drain)
            stream->events->on_drain(stream->user);
    } else if (stream->read_ended) {
        stream_close(stream);
    }
}

void stream_write_parts(struct stream *stream, const struct span *parts, size_t count) {
    uv_stream_t *handle = (uv_stream_t *)&stream->pipe;
    uv_buf_t bufs[STREAM_MAX_PARTS];
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        bufs[i] = (uv_buf_t){.base = (char *)parts[i].data, .len = parts[i].len};
        total += parts[i].len;
    }
    if (stream->closed || !total)
        return;
    int sent = uv_try_write(handle, bufs, (unsigned)count);
    size_t skip = sent > 0 ? (size_t)sent : 0, len = 0;
    if (skip == total)
        return;
    struct pending_write *write = memory_new(sizeof *write + total - skip);
    for (size_t i = 0; i < count; i++) {
        size_t done = skip < parts[i].len ? skip : parts[i].len;
        if (done < parts[i].len)
            memcpy(write->data + len, parts[i].data + done, parts[i].len - done);
        len += parts[i].len - done;
        skip -= done;
    }
    if (uv_write(&write->request, handle, &(uv_buf_t){write->data, len}, 1, on_written) < 0)
        free(write); /* the stream has ended, and has said so */
}

void stream_write(struct stream *stream, struct span data) {
    stream_write_parts(stream, &data, 1);
}

size_t stream_queued(const struct stream *stream) {
    return uv_stream_get_write_queue_size((const uv_stream_t *)&stream->pipe);
}

void stream_pause(struct stream *stream, bool paused) {
    if (stream->paused == paused || stream->closed || stream->read_ended)
        return;
    stream->paused = paused;
    if (paused)
        uv_read_stop((uv_stream_t *)&stream->pipe);
    else
        uv_read_start((uv_stream_t *)&stream->pipe, allocate, on_read);
}

void stream_shutdown(struct stream *stream) {
    if (!stream->closed && !stream->shutdown.handle)
        uv_shutdown(&stream->shutdown, (uv_stream_t *)&stream->pipe, NULL);
}

int stream_fd(const struct stream *stream) {
    int fd = -1;
    uv_fileno((const uv_handle_t *)&stream->pipe, &fd);
    return fd;
}

static void on_finish_deadline(void *user) {
    struct stream *stream = user;
    if (stream_queued(stream) >= stream->queued_at_deadline) {
        stream_close(stream);
        return;
    }
    stream->queued_at_deadline = stream_queued(stream);
    timer_start(stream->deadline, FINISH_STALL_MS);
}

/* Closing with unread input would reset the connection and could destroy the last reply, so this
 * reads on, and discards, until the peer closes too. */
void stream_finish(struct stream *stream) {
    if (!stream || stream->closed || stream->finishing)
        return;
    if (stream->broken || (stream->read_ended && !stream_queued(stream))) {
        stream_close(stream);
        return;
    }
    stream->finishing = true;
    stream_pause(stream, false);
    stream_shutdown(stream);
    stream->queued_at_deadline = stream_queued(stream);
    stream->deadline = timer_new(stream->pipe.loop, on_finish_deadline, stream);
    timer_start(stream->deadline, FINISH_STALL_MS);
}
