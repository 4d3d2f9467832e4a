#include "orchestrator/http/http.h"

#include "orchestrator/http/http_connection.h"
#include "orchestrator/http/http_parse.h"
#include "orchestrator/tls/tls_pump.h"

#include "base/memory.h"
#include "base/os/stream.h"
#include "base/text.h"

#include <fcntl.h>
#include <netinet/tcp.h>

#define QUEUE_LIMIT (512 * KIB)

static struct connection *connection_of(const struct request *request) {
    return (struct connection *)request;
}

static void request_init(struct request *request, const struct http *http) {
    *request = (struct request){
        .loop = http->loop, .owner = http->user, .body.limit = HTTP_BODY_LIMIT, .spool_fd = -1};
}

static void request_clear(struct request *request) {
    const struct http *http = connection_of(request)->http;
    if (request->on_release)
        request->on_release(request->release_user);
    if (http->events->on_end)
        http->events->on_end(request);
    free(request->path);
    free(request->query_text);
    json_decref(request->query);
    json_decref(request->headers);
    bytes_clear(&request->body);
    drop_fd(&request->spool_fd);
    request_init(request, http);
}

static void note_held(struct connection *connection) {
    struct http *http = connection->http;
    if (!connection->stream)
        return;
    eviction_set_held(&http->connections, &connection->member,
                      connection->request.body.cap + connection->unread.len +
                          stream_queued(connection->stream));
    if (http->connections.held > HTTP_MAX_HELD)
        timer_ensure(http->eviction, 0);
}

static void tell_abandoned(struct request *request) {
    void (*on_abandoned)(void *user) = request->on_abandoned;
    request->on_abandoned = NULL;
    if (on_abandoned)
        on_abandoned(request->abandoned_user);
}

static void hang_up(struct connection *connection, void (*close_stream)(struct stream *)) {
    struct http_flow flow = connection->flow;
    close_stream(connection->stream);
    tls_pump_close(connection->pump);
    connection->stream = NULL;
    connection->pump = NULL;
    connection->flow = (struct http_flow){0};
    timer_stop(connection->deadline);
    eviction_leave(&connection->http->connections, &connection->member);
    if (!connection->answering)
        timer_start(connection->resume, 0); /* frees it, once the parser is off the stack */
    else if (flow.on_gone)
        flow.on_gone(flow.user);
    else
        tell_abandoned(&connection->request);
}

/* A pump may still hold the end of a reply. Until it has sent that, its connection goes on counting
 * toward the limits, and keeps its deadline. */
static void finish(struct connection *connection) {
    if (!connection->pump) {
        hang_up(connection, stream_finish);
        return;
    }
    connection->is_last = true;
    stream_shutdown(connection->stream);
}

static void evict_slow_holders(void *user) {
    struct http *http = user;
    while (http->connections.held > HTTP_MAX_HELD)
        hang_up(eviction_slowest_holder(&http->connections), stream_close);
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

/* The unsent end of an earlier reply would be lost with the socket. So if a client has sent this
 * request ahead, its connection is closed instead, as HTTP allows. */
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
            finish(connection);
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
            error_set(err, ERR_INVALID, "not a valid HTTP request (%s); this port speaks %s",
                      llhttp_get_error_reason(&connection->parser),
                      connection->pump || connection->lacks_tls ? "HTTP/1.1 over TLS"
                                                                : "plain HTTP");
    }
    connection->http->events->on_refused(&connection->request, err);
}

static void on_resume(void *user) {
    struct connection *connection = user;
    if (!connection->stream) {
        connection_free(connection);
        return;
    }
    if (connection->is_last) {
        if (!stream_queued(connection->stream))
            finish(connection);
    } else if (!connection->answering && stream_queued(connection->stream) <= QUEUE_LIMIT) {
        stream_pause(connection->stream, false);
        parse_unread(connection);
    }
    note_held(connection);
}

static void on_tls_ready(void *user, const struct ssl_st *ssl) {
    struct connection *connection = user;
    connection->client = tls_port_client(connection->http->tls, ssl);
}

static void on_tls_end(void *user, const struct error *failure) {
    (void)failure;
    struct connection *connection = user;
    connection->pump = NULL;
    hang_up(connection, stream_close);
}

static struct stream *open_stream(struct connection *connection, int fd);

/* The connection stays the same one, so the handshake is under its deadline and its limits. */
static void begin_tls(struct connection *connection, struct span begun) {
    static const struct tls_pump_events events = {on_tls_ready, on_tls_end};
    const struct http *http = connection->http;
    int wire = fcntl(stream_fd(connection->stream), F_DUPFD_CLOEXEC, 0), plain;
    struct error err;
    connection->pump = tls_pump_new(http->loop, tls_port_accept(http->tls), wire, begun, &events,
                                    connection, &plain, &err);
    if (!connection->pump) {
        hang_up(connection, stream_close);
        return;
    }
    stream_close(connection->stream);
    connection->stream = open_stream(connection, plain);
}

/* The server keeps reading while it answers, so that it notices a client that leaves. It stops
 * when the next request begins to come. */
static void on_data(void *user, struct span data) {
    struct connection *connection = user;
    struct error err;
    if (connection->may_begin_tls) {
        connection->may_begin_tls = false;
        if (data.data[0] == TLS_FIRST_BYTE) {
            begin_tls(connection, data);
            return;
        }
        connection->lacks_tls =
            !tls_port_allows_plain(connection->http->tls, stream_fd(connection->stream));
    }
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
    eviction_touch(&connection->http->connections, &connection->member);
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
    else
        tell_abandoned(&connection->request);
}

static void on_deadline(void *user) {
    hang_up(user, stream_close);
}

static struct stream *open_stream(struct connection *connection, int fd) {
    static const struct stream_events events = {on_data, on_drain, on_end, NULL};
    return stream_new(connection->http->loop, fd, &events, connection);
}

static struct connection *connection_new(struct http *http, int fd) {
    if (http->connections.count >= HTTP_MAX_CONNECTIONS) {
        struct connection *idlest = eviction_idlest(&http->connections);
        if (!idlest) {
            close(fd);
            return NULL;
        }
        hang_up(idlest, stream_close);
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct connection *connection = memory_new(sizeof *connection);
    connection->member.owner = connection;
    eviction_touch(&http->connections, &connection->member);
    connection->http = http;
    request_init(&connection->request, http);
    connection->unread.limit = 256 * KIB;
    connection->target.limit = connection->name.limit = connection->value.limit = HTTP_HEAD_LIMIT;
    llhttp_init(&connection->parser, HTTP_REQUEST, http_parse_callbacks());
    connection->parser.data = connection;
    connection->stream = open_stream(connection, fd);
    connection->deadline = timer_new(http->loop, on_deadline, connection);
    connection->resume = timer_new(http->loop, on_resume, connection);
    timer_start(connection->deadline, HTTP_HEAD_MS);
    return connection;
}

static void on_accept(void *user, int fd) {
    struct connection *connection = connection_new(user, fd);
    if (connection)
        connection->may_begin_tls = connection->http->tls != NULL;
}

void http_adopt_socket(struct http *http, int fd, struct span begun) {
    struct connection *connection = connection_new(http, fd);
    if (!connection)
        return;
    connection->is_adopted = true;
    on_data(connection, begun);
}

void http_refuse_socket(struct http *http, int fd, const struct error *err) {
    struct connection *connection = connection_new(http, fd);
    if (connection)
        http->events->on_refused(&connection->request, err);
}

struct http *http_new(uv_loop_t *loop, int fd, const struct tls_port *tls,
                      const struct http_events *events, void *user) {
    struct http *http = memory_new(sizeof *http);
    *http = (struct http){.loop = loop,
                          .tls = tls && tls_port_is_on(tls) ? tls : NULL,
                          .events = events,
                          .user = user};
    eviction_init(&http->connections);
    http->eviction = timer_new(loop, evict_slow_holders, http);
    listener_new(loop, fd, on_accept, http);
    return http;
}

int http_socket(const struct request *request) {
    return http_is_gone(request) ? -1 : stream_fd(connection_of(request)->stream);
}

bool http_is_gone(const struct request *request) {
    return !connection_of(request)->stream || connection_of(request)->read_ended;
}

static const char *status_text(int status) {
    static const struct {
        int status;
        const char *text;
    } texts[] = {
        {200, "OK"},
        {201, "Created"},
        {206, "Partial Content"},
        {304, "Not Modified"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {409, "Conflict"},
        {413, "Content Too Large"},
        {416, "Range Not Satisfiable"},
        {429, "Too Many Requests"},
        {503, "Service Unavailable"},
    };
    for (size_t i = 0; i < COUNT(texts); i++)
        if (texts[i].status == status)
            return texts[i].text;
    return "Internal Server Error";
}

void http_begin(struct request *request, int status, const char *headers, int64_t length,
                const struct http_flow *flow) {
    struct connection *connection = connection_of(request);
    request->on_abandoned = NULL;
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
                      status, status_text(status), headers, framing,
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
    tls_pump_release(connection->pump);
    connection->pump = NULL;
    request_clear(request);
    connection->answering = false;
    hang_up(connection, stream_close);
    return fd;
}
