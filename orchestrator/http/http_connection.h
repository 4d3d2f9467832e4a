/* What http.c, which keeps connections, shares with http_parse.c, which reads their requests. */
#pragma once
#include "base/os/loop.h"
#include "base/os/stream.h"
#include "orchestrator/http/connection_eviction.h"
#include "orchestrator/http/http_request.h"
#include "orchestrator/tls/tls_port.h"

#include <llhttp.h>

#define HTTP_HEAD_MS 10000 /* from a head's first byte to its last; for a TLS handshake too */
/* Between requests, for each HTTP_BODY_STEP of a body, or while a reply is not read. */
#define HTTP_SILENCE_MS 75000

struct http {
    uv_loop_t *loop;
    const struct tls_port *tls; /* NULL if the port speaks only plain HTTP */
    const struct http_events *events;
    void *user;
    struct eviction_list connections;
    struct timer *eviction;
};

struct connection {
    struct request request; /* first, so that a request leads to its connection */
    struct http *http;
    struct stream *stream; /* NULL once closed */
    struct tls_pump *pump; /* while TLS runs behind the stream */
    enum tls_client client;
    struct timer *deadline, *resume;
    struct eviction_member member;
    llhttp_t parser;
    struct bytes unread; /* what came while a request was being answered */
    struct bytes target, name, value;
    size_t head_size;
    struct error refusal;
    struct http_flow flow;
    bool in_head, answering, chunked, keep_alive, read_ended, is_last;
    bool may_begin_tls; /* until its first byte has come */
    bool lacks_tls, is_adopted;
};
