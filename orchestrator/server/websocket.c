#include "orchestrator/server/websocket.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/text.h"

#include <libwebsockets.h>
#include <netinet/tcp.h>
#include <sys/queue.h>

#define BUFFER_SIZE (64 * KIB)
#define PING_MS 20000  /* keeps middleboxes from cutting a silent socket; no pong is required */
#define PAUSE_MS 60000 /* a paused socket cannot notice that its peer has gone */
#define CLOSE_MS 5000
#define CLOSE_FRAME 0x88

struct piece {
    STAILQ_ENTRY(piece) link;
    size_t len;
    bool last;
    unsigned char space[]; /* LWS_PRE bytes for the frame's head, then the data */
};

struct websocket {
    struct websockets *all;
    struct lws *wsi;
    const struct websocket_events *events; /* NULL once closing */
    void *user;
    STAILQ_HEAD(, piece) queue;
    size_t queued;
    struct timer *ping, *deadline;
    bool established, mid_message, held, paused, ping_due, close_sent, clean;
    int close_code;
    char close_reason[120];
};

struct websockets {
    uv_loop_t *loop;
    struct lws_context *context;
    struct lws_vhost *vhost;
    struct websocket *adopting; /* callbacks may come before the adopting call returns */
};

static void want_to_write(struct websocket *socket) {
    if (socket->established && !socket->held)
        lws_callback_on_writable(socket->wsi);
}

static void websocket_free(struct websocket *socket) {
    for (struct piece *piece = STAILQ_FIRST(&socket->queue), *next; piece; piece = next) {
        next = STAILQ_NEXT(piece, link);
        free(piece);
    }
    timer_free(socket->ping);
    timer_free(socket->deadline);
    free(socket);
}

static int write_piece(struct websocket *socket) {
    struct piece *piece = STAILQ_FIRST(&socket->queue);
    int flags = lws_write_ws_flags(LWS_WRITE_TEXT, !socket->mid_message, piece->last);
    int sent = lws_write(socket->wsi, piece->space + LWS_PRE, piece->len, flags);
    socket->mid_message = !piece->last;
    socket->queued -= piece->len;
    STAILQ_REMOVE_HEAD(&socket->queue, link);
    free(piece);
    return sent;
}

/* On a libuv loop, version 4.1 drops the connection without the frame that lws_close_reason asks
 * for. The peer's answer to this one ends the connection, or else the deadline does. */
static int write_close(struct websocket *socket) {
    if (socket->close_sent)
        return 0;
    socket->close_sent = true;
    unsigned char space[LWS_PRE + 4 + sizeof socket->close_reason], *frame = space + LWS_PRE;
    size_t len = strlen(socket->close_reason);
    frame[0] = CLOSE_FRAME;
    frame[1] = (unsigned char)(2 + len);
    frame[2] = (unsigned char)(socket->close_code >> 8);
    frame[3] = (unsigned char)socket->close_code;
    memcpy(frame + 4, socket->close_reason, len);
    return lws_write(socket->wsi, frame, 4 + len, LWS_WRITE_RAW) < 0 ? -1 : 0;
}

static int on_writable(struct websocket *socket) {
    unsigned char ping[LWS_PRE];
    if (socket->ping_due && !socket->mid_message) {
        socket->ping_due = false;
        if (lws_write(socket->wsi, ping + LWS_PRE, 0, LWS_WRITE_PING) < 0)
            return -1;
    } else if (socket->held) {
        return 0;
    } else if (!STAILQ_EMPTY(&socket->queue)) {
        do {
            if (write_piece(socket) < 0)
                return -1;
        } while (!STAILQ_EMPTY(&socket->queue) && !lws_send_pipe_choked(socket->wsi));
    } else if (!socket->events) {
        return write_close(socket);
    }
    if (!STAILQ_EMPTY(&socket->queue) || !socket->events)
        want_to_write(socket);
    else
        socket->events->on_drain(socket->user);
    return 0;
}

static void on_receive(struct websocket *socket, const char *data, size_t len) {
    bool last = lws_is_final_fragment(socket->wsi) && !lws_remaining_packet_payload(socket->wsi);
    if (socket->events)
        socket->events->on_data(socket->user, (struct span){data ? data : "", len}, last);
}

static void on_destroy(struct websocket *socket) {
    lws_set_opaque_user_data(socket->wsi, NULL);
    socket->wsi = NULL;
    if (socket->all->adopting == socket)
        return;
    if (socket->events)
        socket->events->on_closed(socket->user, socket->clean);
    websocket_free(socket);
}

static void on_established(struct websocket *socket, struct lws *wsi) {
    socket->wsi = wsi;
    socket->established = true;
    lws_set_opaque_user_data(wsi, socket);
    if (!STAILQ_EMPTY(&socket->queue) || !socket->events)
        want_to_write(socket);
}

static int callback(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                    size_t len) {
    (void)user;
    struct websocket *socket = wsi ? lws_get_opaque_user_data(wsi) : NULL;
    if (!socket && reason == LWS_CALLBACK_ESTABLISHED)
        socket = ((struct websockets *)lws_context_user(lws_get_context(wsi)))->adopting;
    if (!socket)
        return reason == LWS_CALLBACK_HTTP || reason == LWS_CALLBACK_ESTABLISHED ? -1 : 0;
    switch (reason) {
    case LWS_CALLBACK_ESTABLISHED:
        on_established(socket, wsi);
        return 0;
    case LWS_CALLBACK_RECEIVE:
        on_receive(socket, in, len);
        return 0;
    case LWS_CALLBACK_SERVER_WRITEABLE:
        return on_writable(socket);
    case LWS_CALLBACK_WS_PEER_INITIATED_CLOSE:
        socket->clean = true;
        return socket->close_sent; /* 0 has the library answer with a close frame */
    case LWS_CALLBACK_CLOSED:
    case LWS_CALLBACK_WSI_DESTROY:
        on_destroy(socket);
        return 0;
    default:
        return 0;
    }
}

static void ping_is_due(void *user) {
    struct websocket *socket = user;
    socket->ping_due = true;
    want_to_write(socket);
    timer_start(socket->ping, PING_MS);
}

/* The library sets its timer only while it runs, so it has to be woken. */
static void give_up(void *user) {
    struct websocket *socket = user;
    lws_set_timeout(socket->wsi, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_ASYNC);
    lws_cancel_service(socket->all->context);
}

bool websocket_key_is_valid(const char *key) {
    unsigned char nonce[16];
    return key && strlen(key) == 24 && crypto_unbase64_exact(span_of(key), nonce, sizeof nonce);
}

/* The library sees a request of our making, so nothing that the client chose reaches its parser. */
struct websocket *websocket_adopt(struct websockets *all, int fd, const char *key,
                                  const struct websocket_events *events, void *user) {
    AUTO_FREE char *head = memory_format(
        "GET / HTTP/1.1\r\nHost: vitrine\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n",
        key);
    /* With the pings, this finds a peer that vanished without closing. */
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){2 * PAUSE_MS}, sizeof(int));
    struct websocket *socket = memory_new(sizeof *socket);
    *socket = (struct websocket){.all = all, .events = events, .user = user};
    STAILQ_INIT(&socket->queue);
    all->adopting = socket;
    struct lws *wsi = lws_adopt_socket_vhost_readbuf(all->vhost, fd, head, strlen(head));
    all->adopting = NULL;
    if (!wsi || (socket->established && !socket->wsi)) {
        websocket_free(socket);
        return NULL;
    }
    socket->wsi = wsi;
    lws_set_opaque_user_data(wsi, socket);
    socket->ping = timer_new(all->loop, ping_is_due, socket);
    socket->deadline = timer_new(all->loop, give_up, socket);
    timer_start(socket->ping, PING_MS);
    return socket;
}

void websocket_send(struct websocket *socket, struct span piece, bool last) {
    struct piece *queued = memory_new(sizeof *queued + LWS_PRE + piece.len);
    queued->len = piece.len;
    queued->last = last;
    memcpy(queued->space + LWS_PRE, piece.data, piece.len);
    STAILQ_INSERT_TAIL(&socket->queue, queued, link);
    socket->queued += piece.len;
    want_to_write(socket);
}

size_t websocket_queued(const struct websocket *socket) {
    return socket->queued;
}

void websocket_hold(struct websocket *socket, bool held) {
    socket->held = held;
    want_to_write(socket);
}

void websocket_pause(struct websocket *socket, bool paused) {
    if (socket->paused == paused)
        return;
    socket->paused = paused;
    lws_rx_flow_control(socket->wsi, !paused);
    if (paused)
        timer_start(socket->deadline, PAUSE_MS);
    else
        timer_stop(socket->deadline);
}

void websocket_close(struct websocket *socket, int code, const char *reason) {
    websocket_pause(socket, false);
    socket->events = NULL;
    socket->close_code = code;
    TEXT_SET(socket->close_reason, reason);
    timer_stop(socket->ping);
    socket->ping_due = false;
    timer_start(socket->deadline, CLOSE_MS);
    websocket_hold(socket, false);
}

struct websockets *websockets_new(uv_loop_t *loop, struct error *err) {
    static const struct lws_protocols protocols[] = {
        {.name = "cdp", .callback = callback, .rx_buffer_size = BUFFER_SIZE}, {0}};
    static const lws_retry_bo_t no_validity_check = {0}; /* it hangs up on a client with no pong */
    struct websockets *all = memory_new(sizeof *all);
    all->loop = loop;
    struct lws_context_creation_info info = {
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_LIBUV | LWS_SERVER_OPTION_EXPLICIT_VHOSTS |
                   LWS_SERVER_OPTION_UV_NO_SIGSEGV_SIGFPE_SPIN,
        .foreign_loops = (void **)&all->loop,
        .pt_serv_buf_size = BUFFER_SIZE,
        .retry_and_idle_policy = &no_validity_check,
        .user = all,
        .uid = -1,
        .gid = -1,
    };
    lws_set_log_level(0, NULL);
    all->context = lws_create_context(&info);
    all->vhost = all->context ? lws_create_vhost(all->context, &info) : NULL;
    if (all->vhost)
        return all;
    free(all);
    error_set(err, ERR_UNAVAILABLE,
              "libwebsockets cannot start; install its libuv plug-in: sudo apt-get install "
              "libwebsockets-evlib-uv");
    return NULL;
}
