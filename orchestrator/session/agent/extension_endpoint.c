#include "orchestrator/session/agent/extension_endpoint.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/process.h"
#include "base/text.h"
#include "identity/gate/websocket_frames.h"
#include "identity/gate/websocket_handshake.h"
#include "orchestrator/wire/messages.h"

#include <fcntl.h>

#define QUEUE_LIMIT MIB /* in each direction; past it the sender is not read */
#define FORBIDDEN SPAN("HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")

struct extension_endpoint {
    struct session *session;
    const struct extensions *extensions;
    struct clients *clients;
};

/* Joins the extension's WebSocket to a client's channel, as the server does for other clients. */
struct link {
    struct stream *browser;
    struct channel *host;
    char *welcome; /* the answer to the handshake, until the client is accepted */
    struct frame_reader reader;
    bool is_mid_message;
};

static void link_close(struct link *link) {
    stream_finish(link->browser);
    if (link->host)
        channel_finish(link->host);
    free(link->welcome);
    free(link);
}

static void send_frame(struct link *link, enum frame_kind kind, bool last, struct span payload) {
    char head[FRAME_MAX_HEAD];
    struct span parts[] = {{head, frame_write_head(kind, last, payload.len, head)}, payload};
    stream_write_parts(link->browser, parts, COUNT(parts));
}

static void on_browser_data(void *user, struct span data) {
    struct link *link = user;
    struct frame_piece piece;
    while (data.len) {
        enum frame_parse parse =
            link->welcome ? FRAME_BAD : frame_read(&link->reader, &data, &piece);
        if (parse == FRAME_MORE)
            break;
        if (parse == FRAME_DONE && piece.kind < FRAME_CLOSE) {
            channel_send_data(link->host, &piece.payload, 1, piece.last);
            continue;
        }
        if (parse == FRAME_DONE && piece.kind == FRAME_CLOSE) {
            send_frame(link, FRAME_CLOSE, true, SPAN("\x03\xe8"));
            channel_send_note(link->host, json_pack("{ss}", "type", MESSAGE_CLOSED));
        }
        link_close(link); /* a browser sends no pings, and gets none to answer */
        return;
    }
    stream_pause(link->browser, channel_queued(link->host) > QUEUE_LIMIT);
}

static void on_browser_drain(void *user) {
    channel_pause(((struct link *)user)->host, false);
}

static void on_browser_end(void *user, bool failed) {
    (void)failed;
    link_close(user);
}

static void on_host_message(void *user, const char *type, json_t *message) {
    (void)message;
    struct link *link = user;
    if (!text_equals(type, MESSAGE_ACCEPTED) || !link->welcome)
        return;
    stream_write(link->browser, span_of(link->welcome));
    free(link->welcome);
    link->welcome = NULL;
}

static void on_host_data(void *user, struct span piece, bool last) {
    struct link *link = user;
    send_frame(link, link->is_mid_message ? FRAME_CONTINUATION : FRAME_TEXT, last, piece);
    link->is_mid_message = !last;
    channel_pause(link->host, stream_queued(link->browser) > QUEUE_LIMIT);
}

static void on_host_drain(void *user) {
    stream_pause(((struct link *)user)->browser, false);
}

static void on_host_end(void *user) {
    struct link *link = user;
    link->host = NULL;
    link_close(link);
}

/* Takes `fd`. */
static void join(struct extension_endpoint *endpoint, int fd, struct span key,
                 const char *extension) {
    static const struct stream_events browser_events = {on_browser_data, on_browser_drain,
                                                        on_browser_end, NULL};
    static const struct channel_events host_events = {on_host_message, on_host_data, on_host_drain,
                                                      on_host_end};
    static const struct channel_events until_accepted = {0};
    struct session *session = endpoint->session;
    int ours = -1, theirs = -1;
    struct error err;
    if (!process_socket_pair(&ours, &theirs, &err)) {
        close(fd);
        return;
    }
    struct link *link = memory_new(sizeof *link);
    link->welcome = frame_welcome(key, NULL);
    link->browser = stream_new(session->loop, fd, &browser_events, link);
    link->host = channel_new(session->loop, ours, &host_events, link);
    json_auto_t *greeting =
        json_pack("{ss ss}", "key", session_key(session), "extension", extension);
    clients_accept(endpoint->clients, channel_new(session->loop, theirs, &until_accepted, NULL),
                   greeting);
}

/* What stands before the token is left open, since a proxy may serve Vitrine below a path. */
static bool names_session(const struct session *session, struct span path) {
    char text[512];
    span_copy(path, text, sizeof text);
    const char *last = strrchr(text, '/');
    const char *token = session->plan.connect_token;
    return last && *token && crypto_text_equals(last + 1, token);
}

static void refuse(struct journal *journal, struct span origin, int fd) {
    journal_write(journal, &(struct action){"page", NULL, "gate", "client.connect"},
                  json_pack("{so ss}", "origin", journal_text(journal, origin, 300), "refused",
                            "only an extension that was installed to be driven may use the connect "
                            "URL from inside the browser"));
    send(fd, FORBIDDEN.data, FORBIDDEN.len, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool extension_endpoint_take(void *user, struct span head, int fd) {
    struct extension_endpoint *endpoint = user;
    struct websocket_handshake handshake;
    bool is_valid = websocket_handshake_read(head, &handshake) && handshake.key.len;
    if (!names_session(endpoint->session, handshake.path))
        return false;
    struct span origin = handshake.origin.data ? handshake.origin : SPAN("");
    const char *extension = is_valid ? extensions_driven_at(endpoint->extensions, origin) : NULL;
    int copy = extension ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy >= 0)
        join(endpoint, copy, handshake.key, extension);
    else
        refuse(endpoint->session->journal, origin, fd);
    return true;
}

struct extension_endpoint *extension_endpoint_new(struct session *session,
                                                  const struct extensions *extensions,
                                                  struct clients *clients) {
    struct extension_endpoint *endpoint = memory_new(sizeof *endpoint);
    *endpoint = (struct extension_endpoint){session, extensions, clients};
    return endpoint;
}

const struct part extension_endpoint_part = {.free = free};
