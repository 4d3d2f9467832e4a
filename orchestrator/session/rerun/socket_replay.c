#include "orchestrator/session/rerun/socket_replay.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/gate/websocket_frames.h"
#include "identity/gate/websocket_handshake.h"
#include "recorder/rerun/conversation.h"

#include <fcntl.h>

#define QUEUE_LIMIT MIB
#define MAX_SOCKETS 512
#define NOT_FOUND SPAN("HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")

struct socket {
    LIST_ENTRY(socket) link;
    struct socket_replay *replay;
    char *url;
    struct stream *stream;
    struct timer *timer;
    struct frame_reader reader;
    struct bytes message;
    struct conversation conversation;
    bool has_noted_ids;
};

struct socket_replay {
    struct session *session;
    struct replayer *replayer;
    struct session_gate *gate;
    LIST_HEAD(, socket) sockets;
    size_t count;
};

static void on_closed(void *user) {
    struct socket *socket = user;
    conversation_clear(&socket->conversation);
    bytes_clear(&socket->message);
    free(socket->url);
    free(socket);
}

static void close_socket(struct socket *socket) {
    if (!socket->stream)
        return;
    LIST_REMOVE(socket, link);
    socket->replay->count--;
    timer_free(socket->timer);
    stream_finish(socket->stream);
    socket->stream = NULL;
}

static void send_frame(struct socket *socket, enum frame_kind kind, struct span payload) {
    char head[FRAME_MAX_HEAD];
    struct span parts[] = {{head, frame_write_head(kind, true, payload.len, head)}, payload};
    stream_write_parts(socket->stream, parts, COUNT(parts));
}

static void send_due(void *user) {
    struct socket *socket = user;
    int64_t wait_ms = -1;
    const struct archive_message *message;
    while (socket->stream && stream_queued(socket->stream) < QUEUE_LIMIT &&
           (message = conversation_take(&socket->conversation, clock_steady_ms(), &wait_ms))) {
        AUTO_BYTES struct bytes content = {.limit = ARCHIVE_BODY_LIMIT + MIB};
        struct error err;
        if (!answers_read_body(socket->conversation.answers, &message->body, &content, &err)) {
            close_socket(socket);
            return;
        }
        send_frame(socket, message->is_binary ? FRAME_BINARY : FRAME_TEXT, bytes_span(&content));
    }
    if (socket->stream && wait_ms > 0)
        timer_start(socket->timer, wait_ms);
}

/* A protocol that has ids in one message has them in all, so that is logged once for each socket.
 */
static void hear(struct socket *socket) {
    enum likeness likeness =
        conversation_hear(&socket->conversation, bytes_span(&socket->message), clock_steady_ms());
    struct divergence divergence = {"message",
                                    "a message on it differs from the recorded one",
                                    "WebSocket",
                                    span_of(socket->url),
                                    socket->conversation.socket,
                                    false};
    bytes_clear(&socket->message);
    if (likeness == LIKE_SAME || (likeness == LIKE_BUT_FOR_IDS && socket->has_noted_ids))
        return;
    if (likeness == LIKE_NOT)
        divergence.reason = "it got more messages than in the recording";
    if (likeness == LIKE_BUT_FOR_IDS) {
        socket->has_noted_ids = true;
        divergence.kind = "ids";
        divergence.reason = "its messages have other random ids than in the recording";
    }
    replayer_diverge(socket->replay->replayer, &divergence);
}

static void on_data(void *user, struct span data) {
    struct socket *socket = user;
    struct frame_piece piece;
    struct error err;
    for (enum frame_parse parse;
         socket->stream && data.len &&
         (parse = frame_read(&socket->reader, &data, &piece)) != FRAME_MORE;) {
        if (parse == FRAME_DONE && piece.kind == FRAME_CLOSE)
            send_frame(socket, FRAME_CLOSE, piece.payload);
        if (parse == FRAME_BAD || piece.kind >= FRAME_CLOSE ||
            !bytes_add(&socket->message, piece.payload, &err))
            close_socket(socket);
        else if (piece.last)
            hear(socket);
    }
    send_due(socket);
}

static void on_end(void *user, bool failed) {
    (void)failed;
    close_socket(user);
}

static char *url_of(const struct websocket_handshake *handshake) {
    if (span_equals(handshake->host, SOCKET_REPLAY_HOST))
        return memory_format("wss:/%.*s", (int)handshake->target.len, handshake->target.data);
    return memory_format("ws://%.*s%.*s", (int)handshake->host.len, handshake->host.data,
                         (int)handshake->target.len, handshake->target.data);
}

/* The recorded protocol may have held a token, and so be masked; the page offers it again. */
static char *welcome_for(const struct websocket_handshake *handshake,
                         const struct archive_exchange *recorded) {
    const char *protocol = headers_find(recorded->response_headers, "sec-websocket-protocol");
    struct span offers = handshake->protocol;
    char first[256];
    span_copy(span_trim(span_cut(&offers, ',')), first, sizeof first);
    if (protocol && !span_contains(handshake->protocol, protocol))
        protocol = first[0] ? first : NULL;
    return frame_welcome(handshake->key, protocol);
}

static bool take(void *user, struct span head, int fd) {
    static const struct stream_events events = {on_data, send_due, on_end, on_closed};
    struct socket_replay *replay = user;
    struct websocket_handshake handshake;
    if (!websocket_handshake_read(head, &handshake) || !handshake.key.len || !handshake.host.len ||
        replay->count == MAX_SOCKETS)
        return false;
    AUTO_FREE char *url = url_of(&handshake);
    const struct archive_exchange *recorded =
        replayer_choose(replay->replayer, &(struct live_request){"GET", span_of(url), SPAN("")},
                        "WebSocket", &(bool){false});
    bool accepts = recorded && recorded->status == 101 && replay->session->state == SESSION_RUNNING;
    int copy = accepts ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) {
        send(fd, NOT_FOUND.data, NOT_FOUND.len, MSG_DONTWAIT | MSG_NOSIGNAL);
        return true;
    }
    struct socket *socket = memory_new(sizeof *socket);
    *socket =
        (struct socket){.replay = replay, memory_text(url), .message.limit = ARCHIVE_BODY_LIMIT};
    socket->stream = stream_new(replay->session->loop, copy, &events, socket);
    socket->timer = timer_new(replay->session->loop, send_due, socket);
    conversation_init(&socket->conversation, replayer_answers(replay->replayer), recorded,
                      clock_steady_ms());
    LIST_INSERT_HEAD(&replay->sockets, socket, link);
    replay->count++;
    AUTO_FREE char *welcome = welcome_for(&handshake, recorded);
    stream_write(socket->stream, span_of(welcome));
    send_due(socket);
    return true;
}

static void start(void *user) {
    struct socket_replay *replay = user;
    if (session_is_rerun(replay->session))
        session_gate_add_taker(replay->gate, take, replay);
}

static void close_all(void *user) {
    struct socket_replay *replay = user;
    while (!LIST_EMPTY(&replay->sockets))
        close_socket(LIST_FIRST(&replay->sockets));
}

struct socket_replay *socket_replay_new(struct session *session, struct replayer *replayer,
                                        struct session_gate *gate) {
    struct socket_replay *replay = memory_new(sizeof *replay);
    *replay = (struct socket_replay){session, replayer, .gate = gate};
    return replay;
}

const struct part socket_replay_part = {.start = start, .close = close_all, .free = free};
