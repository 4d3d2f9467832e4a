#include "orchestrator/http/tunnel.h"

#include "base/memory.h"

#define QUEUE_LIMIT (256 * KIB) /* small, since what waits here is an old picture */

static void on_stream_data(void *user, struct span data) {
    struct tunnel *tunnel = user;
    if (!tunnel->socket)
        return;
    websocket_send(tunnel->socket, data, true);
    stream_pause(tunnel->stream, websocket_queued(tunnel->socket) > QUEUE_LIMIT);
}

static void on_stream_drain(void *user) {
    struct tunnel *tunnel = user;
    if (tunnel->socket)
        websocket_pause(tunnel->socket, false);
}

static void on_stream_end(void *user, bool failed) {
    (void)failed;
    struct tunnel *tunnel = user;
    stream_close(tunnel->stream);
    tunnel->stream = NULL;
    if (tunnel->socket)
        tunnel->on_end(tunnel, "");
}

static void on_socket_data(void *user, struct span piece, bool last) {
    (void)last;
    struct tunnel *tunnel = user;
    size_t skipped = tunnel->skip < piece.len ? tunnel->skip : piece.len;
    tunnel->skip -= skipped;
    if (!tunnel->stream)
        return;
    stream_write(tunnel->stream, span_from(piece, skipped));
    websocket_pause(tunnel->socket, stream_queued(tunnel->stream) > QUEUE_LIMIT);
}

static void on_socket_drain(void *user) {
    struct tunnel *tunnel = user;
    if (tunnel->stream)
        stream_pause(tunnel->stream, false);
}

static void on_socket_closed(void *user, bool clean) {
    (void)clean;
    struct tunnel *tunnel = user;
    const char *why = websocket_why(tunnel->socket);
    tunnel->socket = NULL;
    if (tunnel->stream)
        tunnel->on_end(tunnel, why);
}

const struct websocket_events *tunnel_socket_events(void) {
    static const struct websocket_events events = {on_socket_data, on_socket_drain,
                                                   on_socket_closed, true};
    return &events;
}

void tunnel_start(struct tunnel *tunnel, uv_loop_t *loop, int fd) {
    static const struct stream_events events = {on_stream_data, on_stream_drain, on_stream_end,
                                                NULL};
    tunnel->stream = stream_new(loop, fd, &events, tunnel);
}

void tunnel_close(struct tunnel *tunnel, int code, const char *reason) {
    stream_finish(tunnel->stream);
    if (tunnel->socket)
        websocket_close(tunnel->socket, code, reason);
    tunnel->stream = NULL;
    tunnel->socket = NULL;
}
