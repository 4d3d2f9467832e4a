/* HTTP/1.1 on llhttp. Requests on a connection are taken one at a time.
 *
 * A request stays valid until it is answered, even if its client has gone, and must be answered
 * once: by http_reply_*, by http_begin and then http_end, or by http_take_socket.
 * Thread: the event loop. */
#pragma once
#include "base/os/loop.h"
#include "base/schema.h"

#define HTTP_HEAD_LIMIT ((size_t)16 << 10)
#define HTTP_BODY_LIMIT ((size_t)1 << 20)
#define HTTP_MAX_CONNECTIONS 4096
#define HTTP_MAX_FOR_KEY 1024             /* requests under way */
#define HTTP_MAX_HELD ((size_t)128 << 20) /* of bodies and replies, for all connections */
#define HTTP_MAX_FIELDS 100               /* headers; parameters of the query */
#define HTTP_JSON_DEPTH 32
#define HTTP_PARAM_SIZE 128

struct request {
    void *owner; /* the `user` of http_new */
    const char *method;
    char *path;       /* as sent, without the query */
    char *query_text; /* as sent; "" if there is none */
    json_t *query;    /* decoded; each name maps to its last value */
    json_t *headers;  /* by name in lower case */
    bool is_websocket, is_http_1_0;
    struct bytes body;
    int spool_fd; /* if on_head sets it, the body is written there, and only counted in body.len */
    const char *body_limit_name; /* optional, for the refusal */
    /* If on_head sets it, this is called in place of reading the body, with what has come after the
     * head. It must call http_take_socket. */
    void (*divert)(struct request *request, struct span unread);

    /* For the router and its handlers. The JSON values are released with the request. */
    const struct route *route;
    char params[2][HTTP_PARAM_SIZE];
    json_t *key, *state;
    void (*on_release)(void *user); /* optional: fires once the request is over */
    void *release_user;
};

struct http_events {
    /* The head has come. May change body.limit. False refuses it before any body is read. */
    bool (*on_head)(struct request *request, struct error *err);
    /* All has come. False answers with the error. */
    bool (*on_request)(struct request *request, struct error *err);
};

struct http;
/* Takes the listening socket `fd`. Keeps `events` and `user`, and lasts as long as the process. */
struct http *http_new(uv_loop_t *loop, int fd, const struct http_events *events, void *user);

const char *http_header(const struct request *request, const char *name);
const char *http_query(const struct request *request, const char *name);
/* The body as an object with these `fields`, or unchecked if NULL. No body is an empty object. */
json_t *http_read_json(const struct request *request, const struct schema *fields,
                       struct error *err);

int http_socket(const struct request *request); /* borrowed; -1 if the client has gone */
bool http_is_gone(const struct request *request);

const char *http_status_text(int status);
/* `headers` are whole lines, each ended by CRLF. */
void http_reply(struct request *request, int status, const char *headers, struct span body);
/* Both take `body`. */
void http_reply_json(struct request *request, int status, json_t *body);
void http_reply_json_with(struct request *request, int status, const char *headers, json_t *body);
void http_reply_error(struct request *request, const struct error *err);
/* A callback for work on the request `user`: answers with its `state`, or with the failure. */
void http_reply_state(void *user, const struct error *failure);

struct http_flow {
    void (*on_drain)(void *user);
    void (*on_gone)(void *user); /* the client has left; http_end is still owed */
    void *user;
};

/* With a `length` of -1 the body is chunked. */
void http_begin(struct request *request, int status, const char *headers, int64_t length,
                const struct http_flow *flow);
bool http_write(struct request *request, struct span data); /* false: wait for on_drain */
/* If the body is not `whole`, the connection is broken, so that the client can tell. */
void http_end(struct request *request, bool whole);

int http_take_socket(struct request *request); /* -1 if the client has gone */
/* Both take back such a socket: to serve it, as if `begun` had just come on it; or to answer its
 * request with an error. */
void http_adopt_socket(struct http *http, int fd, struct span begun);
void http_refuse_socket(struct http *http, int fd, const struct error *err);
