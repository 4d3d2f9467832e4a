#include "identity/gate/websocket_handshake.h"

#include <llhttp.h>

/* The parser gets the head in one piece, so it also gives each name and value in one piece. */
struct reading {
    struct websocket_handshake *out;
    struct span *wanted; /* where the present header's value goes, or NULL */
    bool is_whole;
};

static int on_url(llhttp_t *parser, const char *at, size_t len) {
    struct reading *reading = parser->data;
    struct span url = {at, len};
    reading->out->target = url;
    reading->out->path = span_cut(&url, '?');
    return HPE_OK;
}

static int on_header_field(llhttp_t *parser, const char *at, size_t len) {
    struct reading *reading = parser->data;
    struct span name = {at, len};
    reading->wanted = NULL;
    if (span_equals_nocase(name, "origin"))
        reading->wanted = &reading->out->origin;
    else if (span_equals_nocase(name, "sec-websocket-key"))
        reading->wanted = &reading->out->key;
    else if (span_equals_nocase(name, "host"))
        reading->wanted = &reading->out->host;
    else if (span_equals_nocase(name, "sec-websocket-protocol"))
        reading->wanted = &reading->out->protocol;
    return HPE_OK;
}

static int on_header_value(llhttp_t *parser, const char *at, size_t len) {
    struct reading *reading = parser->data;
    if (reading->wanted && !reading->wanted->data)
        *reading->wanted = span_trim((struct span){at, len});
    return HPE_OK;
}

static int on_headers_complete(llhttp_t *parser) {
    struct reading *reading = parser->data;
    reading->is_whole = true;
    return -1; /* stops the parser, since whatever follows is not this request's */
}

bool websocket_handshake_read(struct span head, struct websocket_handshake *out) {
    static const llhttp_settings_t settings = {.on_url = on_url,
                                               .on_header_field = on_header_field,
                                               .on_header_value = on_header_value,
                                               .on_headers_complete = on_headers_complete};
    struct reading reading = {.out = out};
    llhttp_t parser;
    *out = (struct websocket_handshake){0};
    llhttp_init(&parser, HTTP_REQUEST, &settings);
    parser.data = &reading;
    llhttp_execute(&parser, head.data, head.len);
    return reading.is_whole;
}
