#include "orchestrator/http/http_parse.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/http/http_connection.h"

static int on_message_begin(llhttp_t *parser) {
    struct connection *connection = parser->data;
    connection->request.headers = json_object();
    connection->request.query = json_object();
    connection->head_size = connection->target.len = 0;
    connection->in_head = true;
    timer_start(connection->deadline, HTTP_HEAD_MS);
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
    if (json_object_size(connection->request.headers) >= HTTP_MAX_FIELDS && connection->in_head) {
        error_set(&connection->refusal, ERR_TOO_LARGE, "a request may have at most %d headers",
                  HTTP_MAX_FIELDS);
        return HPE_USER;
    }
    if (connection->in_head && connection->name.len) { /* not a trailer */
        text_lower(connection->name.data);
        json_object_set_new(
            connection->request.headers, connection->name.data,
            json_clean_span(span_trim(bytes_span(&connection->value)), SIZE_MAX / 2));
    }
    connection->name.len = connection->value.len = 0;
    return 0;
}

static bool read_target(struct request *request, struct span rest, struct error *refusal) {
    struct span path = span_cut(&rest, '?');
    request->path = memory_format("%.*s", (int)path.len, path.data);
    request->query_text = memory_format("%.*s", (int)rest.len, rest.len ? rest.data : "");
    for (int count = 0; rest.len; count++) {
        if (count == HTTP_MAX_FIELDS)
            return error_set(refusal, ERR_TOO_LARGE, "a query may have at most %d parameters",
                             HTTP_MAX_FIELDS);
        struct span value = span_cut(&rest, '&'), name = span_cut(&value, '=');
        AUTO_BYTES struct bytes plain_name = {.limit = HTTP_HEAD_LIMIT};
        AUTO_BYTES struct bytes plain_value = {.limit = HTTP_HEAD_LIMIT};
        struct error err;
        if (name.len && url_decode(name, true, &plain_name, &err) &&
            url_decode(value, true, &plain_value, &err))
            json_object_set_new(request->query, plain_name.data,
                                json_clean_span(bytes_span(&plain_value), HTTP_HEAD_LIMIT));
    }
    return true;
}

/* The server never drops a request with a valid key to make room, so each key may have only so
 * many under way. */
static bool count_against_key(struct connection *connection) {
    struct eviction_list *connections = &connection->http->connections;
    const struct principal *key = connection->request.principal;
    if (key && connections->count > HTTP_MAX_FOR_KEY &&
        eviction_count_for(connections, key) >= HTTP_MAX_FOR_KEY)
        return error_set(&connection->refusal, ERR_LIMIT,
                         "this key has %d requests under way; let some finish", HTTP_MAX_FOR_KEY);
    if (!key && connection->request.body.limit > HTTP_BODY_STEP)
        connection->request.body.limit = HTTP_BODY_STEP;
    connection->member.key = key;
    connection->member.is_served = key != NULL;
    eviction_touch(connections, &connection->member);
    return true;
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
    timer_start(connection->deadline, HTTP_SILENCE_MS);
    request->method = llhttp_method_name(parser->method);
    request->is_websocket =
        parser->upgrade &&
        span_equals_nocase(span_of(http_header(request, "upgrade")), "websocket");
    request->is_http_1_0 = parser->http_minor == 0;
    request->is_https = connection->client == TLS_PUBLIC;
    request->is_from_node = connection->client == TLS_NODE || connection->is_adopted;
    if (connection->lacks_tls) {
        error_set(&connection->refusal, ERR_INVALID,
                  "this port needs TLS; use https:// or wss://. If this request carried a key, "
                  "revoke the key, because it has crossed the network unencrypted");
        return -1;
    }
    parser->upgrade = request->is_websocket; /* an offer of another protocol is passed over */
    if (!read_target(request, bytes_span(&connection->target), &connection->refusal))
        return -1;
    if (!connection->http->events->on_head(request, &connection->refusal))
        return -1;
    if (!count_against_key(connection))
        return -1;
    if (request->divert)
        return HPE_PAUSED;
    if (parser->flags & F_CONTENT_LENGTH && parser->content_length > request->body.limit)
        return body_too_large(connection);
    if (span_equals_nocase(span_of(http_header(request, "expect")), "100-continue"))
        stream_write(connection->stream, SPAN("HTTP/1.1 100 Continue\r\n\r\n"));
    return 0;
}

static int on_body(llhttp_t *parser, const char *at, size_t n) {
    struct connection *connection = parser->data;
    struct error err;
    struct request *request = &connection->request;
    if ((request->body.len + n) / HTTP_BODY_STEP > request->body.len / HTTP_BODY_STEP) {
        timer_start(connection->deadline, HTTP_SILENCE_MS);
        eviction_touch(&connection->http->connections, &connection->member);
    }
    if (request->spool_fd < 0)
        return bytes_append(&request->body, at, n, &err) ? 0 : body_too_large(connection);
    if ((request->body.len += n) > request->body.limit)
        return body_too_large(connection);
    return file_write_all(request->spool_fd, (struct span){at, n}, &connection->refusal) ? 0 : -1;
}

static int on_message_complete(llhttp_t *parser) {
    struct connection *connection = parser->data;

    connection->keep_alive =
        llhttp_should_keep_alive(parser) && !parser->upgrade && !connection->is_adopted;
    return HPE_PAUSED;
}

const llhttp_settings_t *http_parse_callbacks(void) {
    static const llhttp_settings_t callbacks = {
        .on_message_begin = on_message_begin,
        .on_url = on_url,
        .on_header_field = on_header_field,
        .on_header_value = on_header_value,
        .on_header_value_complete = on_header_value_complete,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    return &callbacks;
}
