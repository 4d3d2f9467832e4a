/* HTTP/1.1 on llhttp. Requests on a connection are taken one at a time.
 *
 * A request stays valid until it is answered, even if its client has gone, and must be answered
 * once: by http_reply_*, by http_begin and then http_end, or by http_take_socket.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/http/http_request.h"

struct http;
struct tls_port;
/* Takes the listening socket `fd`. Keeps the rest, and lasts as long as the process. `tls` may be
 * NULL. Over TLS, the socket of a request is the plain side of its pump. */
struct http *http_new(uv_loop_t *loop, int fd, const struct tls_port *tls,
                      const struct http_events *events, void *user);

int http_socket(const struct request *request); /* borrowed; -1 if the client has gone */
bool http_is_gone(const struct request *request);

/* With a `length` of -1 the body is chunked. */
void http_begin(struct request *request, int status, const char *headers, int64_t length,
                const struct http_flow *flow);
bool http_write(struct request *request, struct span data); /* false: wait for on_drain */
/* If the body is not `whole`, the connection is broken, so that the client can tell. */
void http_end(struct request *request, bool whole);

int http_take_socket(struct request *request); /* -1 if the client has gone */
/* Both take back such a socket: to serve the one request that `begun` starts, which this node has
 * written; or to answer its request with an error. */
void http_adopt_socket(struct http *http, int fd, struct span begun);
void http_refuse_socket(struct http *http, int fd, const struct error *err);
