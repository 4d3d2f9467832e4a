#include "orchestrator/http/http_connection.h"

#include "base/memory.h"
#include "base/os/stream.h"
#include "base/text.h"

#include <fcntl.h>
#include <netinet/tcp.h>

#define QUEUE_LIMIT (512 * KIB)

static struct connection *connection_of(const struct request *request) {
    return (struct connection *)request;
}

static void request_clear(struct request *request) {
    if (request->on_release)
        request->on_release(request->release_user);
    free(request->path);
    free(request->query_text);
    json_decref(request->query);
    json_decref(request->headers);
    json_decref(request->key);
    json_decref(request->state);
    bytes_clear(&request->body);
    drop_fd(&request->spool_fd);
    *request =
        (struct request){.owner = request->owner, .body.limit = HTTP_BODY_LIMIT, .spool_fd = -1};
}

static void note_held(struct connection *connection) {
    struct http *http = connection->http;
    if (!connection->stream)
        return;
    connection_eviction_note_held(&http->crowd, &connection->member,
                                  connection->request.body.cap + connection->unread.len +
                                      stream_queued(connection->stream));
    if (http->crowd.held > HTTP_MAX_HELD)
        timer_ensure(http->thin_out, 0);
}

static void hang_up(struct connection *connection, void (*close_stream)(struct stream *)) {
    struct http_flow flow = connection->flow;
    close_stream(connection->stream);
    connection->stream = NULL;
    connection->flow = (struct http_flow){0};
    timer_stop(connection->deadline);
    connection_eviction_leave(&connection->http->crowd, &connection->member);
    if (!connection->answering)
        timer_start(connection->resume, 0); /* frees it, once the parser is off the stack */
    else if (flow.on_gone)
        flow.on_gone(flow.user);
}

static void thin_out(void *user) {
    struct http *http = user;
    while (http->crowd.held > HTTP_MAX_HELD)
        hang_up(connection_eviction_slowest_holder(&http->crowd), stream_close);
}

static void connection_free(struct connection *connection) {

    request_clear(&connection->request);
    timer_free(connection->deadline);
    timer_free(connection->resume);
    bytes_clear(&connection->unread);
    bytes_clear(&connection->target);
    bytes_clear(&connection->name);
    bytes_clear(&connection->value);
    free(connection);
}

/* The end of an earlier reply would be lost with the socket. A client that sends ahead must expect
 * a close. */
static void divert(struct connection *connection) {
    if (stream_queued(connection->stream))
        http_end(&connection->request, false);
    else
        connection->request.divert(&connection->request, bytes_span(&connection->unread));
}

static void parse_unread(struct connection *connection) {
    struct span data = bytes_span(&connection->unread);
    llhttp_errno_t status =
        data.len ? llhttp_execute(&connection->parser, data.data, data.len) : HPE_OK;
    if (status == HPE_OK) {
        bytes_clear(&connection->unread);
        if (connection->read_ended)
            hang_up(connection, stream_finish);
        return;
    }
    struct error *err = &connection->refusal;
    connection->answering = connection->member.is_served = true;
    timer_stop(connection->deadline);
    if (status == HPE_PAUSED) {
        bytes_consume(&connection->unread,
                      (size_t)(llhttp_get_error_pos(&connection->parser) - data.data));
        llhttp_resume(&connection->parser);
        if (connection->request.divert) {
            divert(connection);
            return;
        }
        if (connection->http->events->on_request(&connection->request, err))
            return;
    } else {
        connection->keep_alive = false;
        if (!err->kind)
            error_set(err, ERR_INVALID,
                      "not a valid HTTP request (%s); this port speaks plain HTTP",
                      llhttp_get_error_reason(&connection->parser));
    }
    http_reply_error(&connection->request, err);
}

static void on_resume(void *user) {
    struct connection *connection = user;
    if (!connection->stream) {
        connection_free(connection);
        return;
    }
    if (connection->is_last) {
        if (!stream_queued(connection->stream))
            hang_up(connection, stream_finish);
    } else if (!connection->answering && stream_queued(connection->stream) <= QUEUE_LIMIT) {
        stream_pause(connection->stream, false);
        parse_unread(connection);
    }
    note_held(connection);
}

/* Reading goes on during an answer, to notice a client that leaves, until the next request comes.
 */
static void on_data(void *user, struct span data) {
    struct connection *connection = user;
    struct error err;
    if (!bytes_add(&connection->unread, data, &err))
        hang_up(connection, stream_close);
    else if (connection->answering || connection->is_last ||
             stream_queued(connection->stream) > QUEUE_LIMIT)
        stream_pause(connection->stream, true);
    else
        parse_unread(connection);
    note_held(connection);
}

static void on_drain(void *user) {
    struct connection *connection = user;
    connection_eviction_note_progress(&connection->http->crowd, &connection->member);
    note_held(connection);
    if (!connection->answering) {
        timer_start(connection->resume, 0);
        return;
    }
    timer_stop(connection->deadline);
    if (connection->flow.on_drain)
        connection->flow.on_drain(connection->flow.user);
}

/* A client may close its half and still wait for the answer, unless that answer has no end. */
static void on_end(void *user, bool failed) {
    struct connection *connection = user;
    connection->read_ended = true;
    if (failed || (connection->answering && connection->chunked))
        hang_up(connection, stream_close);
    else if (!connection->answering)
        timer_start(connection->resume, 0);
}

static void on_deadline(void *user) {
    hang_up(user, stream_close);
}

static struct connection *connection_new(struct http *http, int fd) {
    static const struct stream_events events = {on_data, on_drain, on_end, NULL};
    if (http->crowd.count >= HTTP_MAX_CONNECTIONS) {
        struct connection *idlest = connection_eviction_idlest(&http->crowd);
        if (!idlest) {
            close(fd);
            return NULL;
        }
        hang_up(idlest, stream_close);
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct connection *connection = memory_new(sizeof *connection);
    connection->member.owner = connection;
    connection_eviction_note_progress(&http->crowd, &connection->member);
    connection->http = http;
    connection->request =
        (struct request){.owner = http->user, .body.limit = HTTP_BODY_LIMIT, .spool_fd = -1};
    connection->unread.limit = 256 * KIB;
    connection->target.limit = connection->name.limit = connection->value.limit = HTTP_HEAD_LIMIT;
    llhttp_init(&connection->parser, HTTP_REQUEST, http_parse_callbacks());
    connection->parser.data = connection;
    connection->stream = stream_new(http->loop, fd, &events, connection);
    connection->deadline = timer_new(http->loop, on_deadline, connection);
    connection->resume = timer_new(http->loop, on_resume, connection);
    timer_start(connection->deadline, HTTP_HEAD_MS);
    return connection;
}

static void on_accept(void *user, int fd) {
    connection_new(user, fd);
}

void http_adopt_socket(struct http *http, int fd, struct span begun) {
    struct connection *connection = connection_new(http, fd);
    if (connection)
        on_data(connection, begun);
}

void http_refuse_socket(struct http *http, int fd, const struct error *err) {
    struct connection *connection = connection_new(http, fd);
    if (connection)
        http_reply_error(&connection->request, err);
}

struct http *http_new(uv_loop_t *loop, int fd, const struct http_events *events, void *user) {
    struct http *http = memory_new(sizeof *http);
    *http = (struct http){.loop = loop, .events = events, .user = user};
    connection_eviction_init(&http->crowd);
    http->thin_out = timer_new(loop, thin_out, http);
    listener_new(loop, fd, on_accept, http);
    return http;
}

const char *http_header(const struct request *request, const char *name) {
    return json_string_value(json_object_get(request->headers, name));
}

const char *http_query(const struct request *request, const char *name) {
    return json_string_value(json_object_get(request->query, name));
}

int http_socket(const struct request *request) {
    return http_is_gone(request) ? -1 : stream_fd(connection_of(request)->stream);
}

bool http_is_gone(const struct request *request) {
    return !connection_of(request)->stream || connection_of(request)->read_ended;
}

void http_begin(struct request *request, int status, const char *headers, int64_t length,
                const struct http_flow *flow) {
    struct connection *connection = connection_of(request);
    if (!connection->stream)
        return;
    connection->flow = flow ? *flow : (struct http_flow){0};
    connection->chunked = length < 0 && connection->parser.http_minor > 0;
    connection->keep_alive &= length >= 0 || connection->chunked;
    char framing[48] = "";
    if (length >= 0)
        snprintf(framing, sizeof framing, "Content-Length: %lld\r\n", (long long)length);
    AUTO_FREE char *head =
        memory_format("HTTP/1.1 %d %s\r\n%s%s%s%sCache-Control: "
                      "no-store\r\nX-Content-Type-Options: nosniff\r\n"
                      "Cross-Origin-Resource-Policy: same-origin\r\n\r\n",
                      status, http_status_text(status), headers, framing,
                      connection->chunked ? "Transfer-Encoding: chunked\r\n" : "",
                      connection->keep_alive ? "" : "Connection: close\r\n");
    stream_write(connection->stream, span_of(head));
}

bool http_write(struct request *request, struct span data) {
    struct connection *connection = connection_of(request);
    if (!connection->stream || !data.len || text_equals(request->method, "HEAD"))
        return true;
    char size[24];
    snprintf(size, sizeof size, "%zx\r\n", data.len);
    struct span parts[] = {span_of(size), data, SPAN("\r\n")};
    stream_write_parts(connection->stream, parts + !connection->chunked,
                       connection->chunked ? 3 : 1);
    note_held(connection);
    if (stream_queued(connection->stream) <= QUEUE_LIMIT)
        return true;
    timer_ensure(connection->deadline, HTTP_SILENCE_MS);
    return false;
}

void http_end(struct request *request, bool whole) {
    struct connection *connection = connection_of(request);
    if (connection->stream && connection->chunked && whole && !text_equals(request->method, "HEAD"))
        stream_write(connection->stream, SPAN("0\r\n\r\n"));
    request_clear(request);
    connection->answering = connection->chunked = false;
    connection->flow = (struct http_flow){0};
    connection->refusal.kind = 0;
    connection->member.key = NULL;
    connection->member.is_served = false;
    connection->is_last = !whole || !connection->keep_alive; /* it counts until all is sent */
    if (!connection->stream) {
        hang_up(connection, stream_close);
        return;
    }
    timer_start(connection->deadline, HTTP_SILENCE_MS);
    timer_start(connection->resume, 0);
}

int http_take_socket(struct request *request) {
    struct connection *connection = connection_of(request);
    int fd = fcntl(http_socket(request), F_DUPFD_CLOEXEC, 0);
    request_clear(request);
    connection->answering = false;
    hang_up(connection, stream_close);
    return fd;
}
