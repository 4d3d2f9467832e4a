/* What http.c, which keeps connections, shares with http_parse.c, which reads their requests. */
#pragma once
#include "base/os/loop.h"
#include "base/os/stream.h"
#include "orchestrator/http/connection_eviction.h"
#include "orchestrator/http/http.h"

#include <llhttp.h>

#define HTTP_HEAD_MS 10000 /* from a head's first byte to its last */
/* Between requests, for each HTTP_BODY_STEP of a body, or while a reply is not read. */
#define HTTP_SILENCE_MS 75000
#define HTTP_BODY_STEP ((size_t)16 << 10)

struct http {
    uv_loop_t *loop;
    const struct http_events *events;
    void *user;
    struct connection_eviction crowd;
    struct timer *thin_out;
};

struct connection {
    struct request request; /* first, so that a request leads to its connection */
    struct http *http;
    struct stream *stream; /* NULL once closed */
    struct timer *deadline, *resume;
    struct connection_eviction_member member;
    llhttp_t parser;
    struct bytes unread; /* what came while a request was being answered */
    struct bytes target, name, value;
    size_t head_size;
    struct error refusal;
    struct http_flow flow;
    bool in_head, answering, chunked, keep_alive, read_ended, is_last;
};

const llhttp_settings_t *http_parse_callbacks(void); /* the parser's data is its connection */
