#include "orchestrator/session/endpoint.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/process.h"
#include "base/text.h"
#include "identity/gate/websocket_frames.h"
#include "orchestrator/session/clients.h"
#include "orchestrator/session/extensions.h"

#include <fcntl.h>

#define QUEUE_LIMIT MIB /* in each direction; past it the sender is not read */
#define FORBIDDEN SPAN("HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")

struct link {
    struct stream *browser;
    struct channel *host;
    char *welcome; /* until it is sent */
    struct frame_reader reader;
    bool mid_message;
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
            channel_send_note(link->host, json_pack("{ss}", "type", "closed"));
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

static void on_host_note(void *user, const char *type, json_t *note) {
    (void)note;
    struct link *link = user;
    if (!text_equals(type, "accepted") || !link->welcome)
        return;
    stream_write(link->browser, span_of(link->welcome));
    free(link->welcome);
    link->welcome = NULL;
}

static void on_host_data(void *user, struct span piece, bool last) {
    struct link *link = user;
    send_frame(link, link->mid_message ? FRAME_CONTINUATION : FRAME_TEXT, last, piece);
    link->mid_message = !last;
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
static void join(struct session *session, int fd, struct span key, const char *extension) {
    static const struct stream_events browser_events = {on_browser_data, on_browser_drain,
                                                        on_browser_end, NULL};
    static const struct channel_events host_events = {on_host_note, on_host_data, on_host_drain,
                                                      on_host_end};
    static const struct channel_events until_accepted = {0};
    int ours = -1, theirs = -1;
    struct error err;
    if (!process_socket_pair(&ours, &theirs, &err)) {
        close(fd);
        return;
    }
    struct link *link = memory_new(sizeof *link);
    link->welcome = frame_welcome(key);
    link->browser = stream_new(session->loop, fd, &browser_events, link);
    link->host = channel_new(session->loop, ours, &host_events, link);
    json_auto_t *greeting =
        json_pack("{ss ss}", "key", session_key(session), "extension", extension);
    clients_accept(session->clients, channel_new(session->loop, theirs, &until_accepted, NULL),
                   greeting);
}

static struct span header(struct span lines, const char *name) {
    while (lines.len) {
        struct span value = span_cut(&lines, '\n');
        if (span_equals_nocase(span_cut(&value, ':'), name) && value.data)
            return span_trim(value);
    }
    return SPAN("");
}

/* What stands before the token is left open, since a proxy may serve Vitrine below a path. */
static bool names_session(const struct session *session, struct span request_line) {
    char path[512];
    span_cut(&request_line, ' ');
    struct span target = span_cut(&request_line, ' ');
    span_copy(span_cut(&target, '?'), path, sizeof path);
    const char *last = strrchr(path, '/');
    return last && crypto_text_equals(last + 1, json_text_or(session->plan, "connectToken", "/"));
}

bool endpoint_take(struct session *session, struct span head, int fd) {
    if (!names_session(session, span_cut(&head, '\n')))
        return false;
    struct span origin = header(head, "origin");
    const char *extension = extensions_driven_at(session, origin);
    int copy = extension ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy >= 0) {
        join(session, copy, header(head, "sec-websocket-key"), extension);
        return true;
    }
    session_log(session, &(struct action){"page", NULL, "gate", "client.connect"},
                json_pack("{so ss}", "origin", session_text(session, origin, 300), "refused",
                          "only an extension that was installed to be driven may use the connect "
                          "URL from inside the browser"));
    send(fd, FORBIDDEN.data, FORBIDDEN.len, MSG_DONTWAIT | MSG_NOSIGNAL);
    return true;
}
