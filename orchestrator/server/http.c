#include "orchestrator/server/http.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/stream.h"
#include "base/text.h"
#include "base/url.h"

#include <fcntl.h>
#include <llhttp.h>
#include <netinet/tcp.h>

#define HEAD_MS 10000    /* from a head's first byte to its last */
#define SILENCE_MS 75000 /* between requests, within a body, or while a reply is not read */
#define QUEUE_LIMIT (512 * KIB)

struct http {
    uv_loop_t *loop;
    const struct http_events *events;
    void *user;
    llhttp_settings_t callbacks;
    size_t count;
};

struct connection {
    struct request request; /* first, so that a request leads to its connection */
    struct http *http;
    struct stream *stream; /* NULL once closed */
    struct timer *deadline, *resume;
    llhttp_t parser;
    struct bytes unread; /* what came while a request was being answered */
    struct bytes target, name, value;
    size_t head_size;
    struct error refusal;
    struct http_flow flow;
    bool in_head, answering, complete, chunked, keep_alive, read_ended;
};

static struct connection *connection_of(const struct request *request) {
    return (struct connection *)request;
}

static void request_clear(struct request *request) {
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

static void hang_up(struct connection *connection, void (*close_stream)(struct stream *)) {
    struct http_flow flow = connection->flow;
    close_stream(connection->stream);
    connection->stream = NULL;
    connection->flow = (struct http_flow){0};
    timer_stop(connection->deadline);
    if (!connection->answering)
        timer_start(connection->resume, 0); /* frees it, once the parser is off the stack */
    else if (flow.on_gone)
        flow.on_gone(flow.user);
}

static void connection_free(struct connection *connection) {
    connection->http->count--;
    request_clear(&connection->request);
    timer_free(connection->deadline);
    timer_free(connection->resume);
    bytes_clear(&connection->unread);
    bytes_clear(&connection->target);
    bytes_clear(&connection->name);
    bytes_clear(&connection->value);
    free(connection);
}

static int on_message_begin(llhttp_t *parser) {
    struct connection *connection = parser->data;
    connection->request.headers = json_object();
    connection->request.query = json_object();
    connection->head_size = connection->target.len = 0;
    connection->in_head = true;
    connection->complete = false;
    timer_start(connection->deadline, HEAD_MS);
    return 0;
}

static int add_to_head(struct connection *connection, struct bytes *part, const char *at,
                       size_t n) {
    connection->head_size += n + 2;
    if (connection->head_size <= HTTP_HEAD_LIMIT && bytes_append(part, at, n, &connection->refusal))
        return 0;
    error_set(&connection->refusal, ERR_TOO_LARGE, "the URL and headers may take at most 16 KiB");
    return HPE_USER;
}

static int on_url(llhttp_t *parser, const char *at, size_t n) {
    return add_to_head(parser->data, &((struct connection *)parser->data)->target, at, n);
}

static int on_header_field(llhttp_t *parser, const char *at, size_t n) {
    return add_to_head(parser->data, &((struct connection *)parser->data)->name, at, n);
}

static int on_header_value(llhttp_t *parser, const char *at, size_t n) {
    return add_to_head(parser->data, &((struct connection *)parser->data)->value, at, n);
}

static int on_header_value_complete(llhttp_t *parser) {
    struct connection *connection = parser->data;
    if (connection->in_head && connection->name.len) { /* not a trailer */
        text_lower(connection->name.data);
        json_object_set_new(
            connection->request.headers, connection->name.data,
            json_clean_span(span_trim(bytes_span(&connection->value)), SIZE_MAX / 2));
    }
    connection->name.len = connection->value.len = 0;
    return 0;
}

static void read_target(struct request *request, struct span rest) {
    struct span path = span_cut(&rest, '?');
    request->path = memory_format("%.*s", (int)path.len, path.data);
    request->query_text = memory_format("%.*s", (int)rest.len, rest.len ? rest.data : "");
    while (rest.len) {
        struct span value = span_cut(&rest, '&'), name = span_cut(&value, '=');
        AUTO_BYTES struct bytes plain_name = {.limit = HTTP_HEAD_LIMIT};
        AUTO_BYTES struct bytes plain_value = {.limit = HTTP_HEAD_LIMIT};
        struct error err;
        if (name.len && url_decode(name, true, &plain_name, &err) &&
            url_decode(value, true, &plain_value, &err))
            json_object_set_new(request->query, plain_name.data,
                                json_clean_span(bytes_span(&plain_value), HTTP_HEAD_LIMIT));
    }
}

static int body_too_large(struct connection *connection) {
    error_set(&connection->refusal, ERR_TOO_LARGE, "the body may take at most %zu bytes, by %s",
              connection->request.body.limit,
              connection->request.body_limit_name ? connection->request.body_limit_name
                                                  : "this route's limit");
    return -1;
}

static int on_headers_complete(llhttp_t *parser) {
    struct connection *connection = parser->data;
    struct request *request = &connection->request;
    connection->in_head = false;
    timer_start(connection->deadline, SILENCE_MS);
    request->method = llhttp_method_name(parser->method);
    request->is_websocket =
        parser->upgrade &&
        span_equals_nocase(span_of(http_header(request, "upgrade")), "websocket");
    parser->upgrade = request->is_websocket; /* an offer of another protocol is passed over */
    read_target(request, bytes_span(&connection->target));
    if (!connection->http->events->on_head(request, &connection->refusal))
        return -1;
    if (parser->flags & F_CONTENT_LENGTH && parser->content_length > request->body.limit)
        return body_too_large(connection);
    if (span_equals_nocase(span_of(http_header(request, "expect")), "100-continue"))
        stream_write(connection->stream, SPAN("HTTP/1.1 100 Continue\r\n\r\n"));
    return 0;
}

static int on_body(llhttp_t *parser, const char *at, size_t n) {
    struct connection *connection = parser->data;
    struct error err;
    timer_start(connection->deadline, SILENCE_MS);
    struct request *request = &connection->request;
    if (request->spool_fd < 0)
        return bytes_append(&request->body, at, n, &err) ? 0 : body_too_large(connection);
    if ((request->body.len += n) > request->body.limit)
        return body_too_large(connection);
    return file_write_all(request->spool_fd, (struct span){at, n}, &connection->refusal) ? 0 : -1;
}

static int on_message_complete(llhttp_t *parser) {
    struct connection *connection = parser->data;
    connection->complete = true;
    connection->keep_alive = llhttp_should_keep_alive(parser) && !parser->upgrade;
    return HPE_PAUSED;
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
    connection->answering = true;
    timer_stop(connection->deadline);
    if (status == HPE_PAUSED) {
        bytes_consume(&connection->unread,
                      (size_t)(llhttp_get_error_pos(&connection->parser) - data.data));
        llhttp_resume(&connection->parser);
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
    } else if (!connection->answering && stream_queued(connection->stream) <= QUEUE_LIMIT) {
        stream_pause(connection->stream, false);
        parse_unread(connection);
    }
}

/* Reading goes on during an answer, to notice a client that leaves, until the next request comes.
 */
static void on_data(void *user, struct span data) {
    struct connection *connection = user;
    struct error err;
    if (!bytes_add(&connection->unread, data, &err))
        hang_up(connection, stream_close);
    else if (connection->answering || stream_queued(connection->stream) > QUEUE_LIMIT)
        stream_pause(connection->stream, true);
    else
        parse_unread(connection);
}

static void on_drain(void *user) {
    struct connection *connection = user;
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

static void on_accept(void *user, int fd) {
    static const struct stream_events events = {on_data, on_drain, on_end, NULL};
    struct http *http = user;
    if (http->count >= HTTP_MAX_CONNECTIONS) {
        close(fd);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct connection *connection = memory_new(sizeof *connection);
    http->count++;
    connection->http = http;
    connection->request =
        (struct request){.owner = http->user, .body.limit = HTTP_BODY_LIMIT, .spool_fd = -1};
    connection->unread.limit = 256 * KIB;
    connection->target.limit = connection->name.limit = connection->value.limit = HTTP_HEAD_LIMIT;
    llhttp_init(&connection->parser, HTTP_REQUEST, &http->callbacks);
    connection->parser.data = connection;
    connection->stream = stream_new(http->loop, fd, &events, connection);
    connection->deadline = timer_new(http->loop, on_deadline, connection);
    connection->resume = timer_new(http->loop, on_resume, connection);
    timer_start(connection->deadline, HEAD_MS);
}

struct http *http_new(uv_loop_t *loop, int fd, const struct http_events *events, void *user) {
    struct http *http = memory_new(sizeof *http);
    *http = (struct http){.loop = loop, .events = events, .user = user};
    http->callbacks = (llhttp_settings_t){
        .on_message_begin = on_message_begin,
        .on_url = on_url,
        .on_header_field = on_header_field,
        .on_header_value = on_header_value,
        .on_header_value_complete = on_header_value_complete,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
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
    if (stream_queued(connection->stream) <= QUEUE_LIMIT)
        return true;
    timer_ensure(connection->deadline, SILENCE_MS);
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
    if (!connection->stream || !whole || !connection->keep_alive) {
        hang_up(connection, stream_finish);
        return;
    }
    timer_start(connection->deadline, SILENCE_MS);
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
