#include "orchestrator/http/websocket.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/loop.h"
#include "base/text.h"

#include "base/url.h"
#include <libwebsockets.h>
#include <netinet/tcp.h>
#include <sys/queue.h>

#define BUFFER_SIZE (64 * KIB)
#define AT_ONCE_SIZE (4 * KIB)
#define PING_MS 20000  /* keeps middleboxes from cutting a silent socket; no pong is required */
#define PAUSE_MS 60000 /* a paused socket cannot notice that its peer has gone */
#define CLOSE_MS 5000
#define CLOSE_FRAME 0x88
#define MASKED 0x80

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
    bool established, mid_message, held, paused, ping_due, close_sent, clean, binary, is_client;
    char *authorization;
    int close_code; /* ours once closing, where 0 is no frame; before that, the peer's */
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
    free(socket->authorization);
    timer_free(socket->ping);
    timer_free(socket->deadline);
    free(socket);
}

static int write_piece(struct websocket *socket) {
    struct piece *piece = STAILQ_FIRST(&socket->queue);
    int flags = lws_write_ws_flags(socket->binary ? LWS_WRITE_BINARY : LWS_WRITE_TEXT,
                                   !socket->mid_message, piece->last);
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
    if (!socket->close_code)
        return -1;
    if (socket->close_sent)
        return 0;
    socket->close_sent = true;
    unsigned char space[LWS_PRE + 8 + sizeof socket->close_reason] = {0}, *frame = space + LWS_PRE;
    size_t len = 2 + strlen(socket->close_reason), head = socket->is_client ? 6 : 2;
    frame[0] = CLOSE_FRAME;
    frame[1] = (unsigned char)(len | (socket->is_client ? MASKED : 0)); /* with a mask of zeros */
    frame[head] = (unsigned char)(socket->close_code >> 8);
    frame[head + 1] = (unsigned char)socket->close_code;
    memcpy(frame + head + 2, socket->close_reason, len - 2);
    return lws_write(socket->wsi, frame, head + len, LWS_WRITE_RAW) < 0 ? -1 : 0;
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

static int add_authorization(struct websocket *socket, struct lws *wsi, unsigned char **at,
                             size_t room) {
    return socket->authorization &&
           lws_add_http_header_by_token(wsi, WSI_TOKEN_HTTP_AUTHORIZATION,
                                        (unsigned char *)socket->authorization,
                                        (int)strlen(socket->authorization), at, *at + room);
}

static void note_why(struct websocket *socket, const char *text, size_t len) {
    if (socket->events)
        snprintf(socket->close_reason, sizeof socket->close_reason, "%.*s", (int)len,
                 text ? text : "");
}

const char *websocket_why(const struct websocket *socket) {
    return socket->close_reason;
}

int websocket_code(const struct websocket *socket) {
    return socket->close_code;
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
    case LWS_CALLBACK_CLIENT_APPEND_HANDSHAKE_HEADER:
        return add_authorization(socket, wsi, in, len);
    case LWS_CALLBACK_CLIENT_CONNECTION_ERROR:
        note_why(socket, in, in ? strlen(in) : 0);
        return 0;
    case LWS_CALLBACK_CLIENT_ESTABLISHED:
    case LWS_CALLBACK_ESTABLISHED:
        on_established(socket, wsi);
        return 0;
    case LWS_CALLBACK_CLIENT_RECEIVE:
    case LWS_CALLBACK_RECEIVE:
        on_receive(socket, in, len);
        return 0;
    case LWS_CALLBACK_CLIENT_WRITEABLE:
    case LWS_CALLBACK_SERVER_WRITEABLE:
        return on_writable(socket);
    case LWS_CALLBACK_WS_PEER_INITIATED_CLOSE:
        socket->clean = true;
        if (socket->events && len >= 2)
            socket->close_code = ((unsigned char *)in)[0] << 8 | ((unsigned char *)in)[1];
        note_why(socket, len > 2 ? (char *)in + 2 : "", len > 2 ? len - 2 : 0);
        return socket->close_sent; /* 0 has the library answer with a close frame */
    case LWS_CALLBACK_CLIENT_CLOSED:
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
    if (socket->established) /* also while it is held: sealing a session can take long */
        lws_callback_on_writable(socket->wsi);
    timer_start(socket->ping, PING_MS);
}

/* The library sets its timer only while it runs, so it has to be woken. */
static void give_up(void *user) {
    struct websocket *socket = user;
    lws_set_timeout(socket->wsi, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_ASYNC);
    lws_cancel_service(socket->all->context);
}

bool websocket_check_request(const struct request *request, struct error *err) {
    unsigned char nonce[16];
    struct span key = span_of(http_header(request, "sec-websocket-key"));
    return (key.len == 24 && crypto_unbase64_exact(key, nonce, sizeof nonce) &&
            text_equals(http_header(request, "sec-websocket-version"), "13")) ||
           error_set(err, ERR_INVALID, "not a valid WebSocket handshake of version 13");
}

static struct websocket *begin_adopting(struct websockets *all,
                                        const struct websocket_events *events, void *user) {
    struct websocket *socket = memory_new(sizeof *socket);
    *socket =
        (struct websocket){.all = all, .events = events, .user = user, .binary = events->binary};
    STAILQ_INIT(&socket->queue);
    return all->adopting = socket;
}

static struct websocket *finish_adopting(struct websocket *socket, struct lws *wsi) {
    socket->all->adopting = NULL;
    if (!wsi || (socket->established && !socket->wsi)) {
        websocket_free(socket);
        return NULL;
    }
    socket->wsi = wsi;
    lws_set_opaque_user_data(wsi, socket);
    socket->ping = timer_new(socket->all->loop, ping_is_due, socket);
    socket->deadline = timer_new(socket->all->loop, give_up, socket);
    timer_start(socket->ping, PING_MS);
    return socket;
}

/* The library sees a request of our making, so nothing that the client chose reaches its parser.
 * Older VNC clients for browsers insist on the subprotocol "binary". */
struct websocket *websocket_accept(struct websockets *all, struct request *request,
                                   const struct websocket_events *events, void *user) {
    bool names_binary =
        events->binary &&
        span_contains(span_of(http_header(request, "sec-websocket-protocol")), "binary");
    AUTO_FREE char *head = memory_format(
        "GET / HTTP/1.1\r\nHost: vitrine\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n%s\r\n",
        http_header(request, "sec-websocket-key"),
        names_binary ? "Sec-WebSocket-Protocol: binary\r\n" : "");
    int fd = http_take_socket(request);
    if (fd < 0)
        return NULL;
    /* With the pings, this finds a peer that vanished without closing. */
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){2 * PAUSE_MS}, sizeof(int));
    struct websocket *socket = begin_adopting(all, events, user);
    return finish_adopting(socket,
                           lws_adopt_socket_vhost_readbuf(all->vhost, fd, head, strlen(head)));
}

struct websocket *websocket_dial(struct websockets *all, const char *url, const char *authorization,
                                 const struct websocket_events *events, void *user,
                                 struct error *err) {
    struct url parts = url_split(span_of(url));
    size_t bracket = span_starts(parts.host, "[");
    AUTO_FREE char *address =
        memory_format("%.*s", (int)(parts.host.len - 2 * bracket), parts.host.data + bracket);
    AUTO_FREE char *authority =
        memory_format("%.*s:%d", (int)parts.host.len, parts.host.data, url_port(&parts));
    struct websocket *socket = begin_adopting(all, events, user);
    socket->is_client = true;
    socket->authorization = authorization ? memory_text(authorization) : NULL;
    struct lws_client_connect_info info = {
        .context = all->context,
        .vhost = all->vhost,
        .address = address,
        .port = url_port(&parts),
        .host = authority,
        .path = parts.path.data ? parts.path.data : "/",
        .local_protocol_name = "cdp",
        .opaque_user_data = socket,
        .ssl_connection = LCCSCF_HTTP_NO_FOLLOW_REDIRECT |
                          (span_equals_nocase(parts.scheme, "https") ? LCCSCF_USE_SSL : 0),
        .alpn = "http/1.1",
    };
    socket = finish_adopting(socket, lws_client_connect_via_info(&info));
    if (!socket)
        error_set(err, ERR_UNAVAILABLE, "cannot open a WebSocket to %s; check VITRINE_URL",
                  authority);
    return socket;
}

void websocket_send(struct websocket *socket, struct span piece, bool last) {
    struct piece *queued = memory_new(sizeof *queued + LWS_PRE + piece.len);
    queued->len = piece.len;
    queued->last = last;
    memcpy(queued->space + LWS_PRE, piece.data, piece.len);
    /* Asking the library when it may write would cost a turn of the loop and two system calls. */
    bool at_once = piece.len < AT_ONCE_SIZE && STAILQ_EMPTY(&socket->queue) &&
                   socket->established && !socket->held && !lws_partial_buffered(socket->wsi);
    STAILQ_INSERT_TAIL(&socket->queue, queued, link);
    socket->queued += piece.len;
    if (!at_once)
        want_to_write(socket);
    else if (write_piece(socket) < 0)
        timer_start(socket->deadline, 0);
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

void websocket_drop(struct websocket *socket) {
    websocket_close(socket, 0, "");
}

struct websockets *websockets_new(uv_loop_t *loop, bool dials, struct error *err) {
    static const struct lws_protocols protocols[] = {
        {.name = "cdp", .callback = callback, .rx_buffer_size = BUFFER_SIZE},
        {.name = "binary", .callback = callback, .rx_buffer_size = BUFFER_SIZE},
        {0}};
    static const lws_retry_bo_t no_validity_check = {0}; /* it hangs up on a client with no pong */
    struct websockets *all = memory_new(sizeof *all);
    all->loop = loop;
    struct lws_context_creation_info info = {
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_LIBUV | LWS_SERVER_OPTION_EXPLICIT_VHOSTS |
                   LWS_SERVER_OPTION_UV_NO_SIGSEGV_SIGFPE_SPIN |
                   (dials ? LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT : 0),
        .http_proxy_address = "", /* the library would take http_proxy for every address */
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
