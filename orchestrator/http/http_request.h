/* An HTTP request as the server has read it, and the limits on one. */
#pragma once
#include "base/json.h"

#include <uv.h>

#define HTTP_HEAD_LIMIT ((size_t)16 << 10)
#define HTTP_BODY_LIMIT ((size_t)1 << 20)
#define HTTP_BODY_STEP ((size_t)16 << 10) /* also the largest body of a request without a key */
#define HTTP_MAX_CONNECTIONS 4096
#define HTTP_MAX_FOR_KEY 1024             /* requests under way */
#define HTTP_MAX_HELD ((size_t)128 << 20) /* of bodies and replies, for all connections */
#define HTTP_MAX_FIELDS 100               /* headers; parameters of the query */
#define HTTP_JSON_DEPTH 32
#define HTTP_PARAM_SIZE 128

struct request {
    uv_loop_t *loop;
    void *owner; /* the `user` of http_new */
    const char *method;
    char *path;       /* as sent, without the query */
    char *query_text; /* as sent; "" if there is none */
    json_t *query;    /* decoded; each name maps to its last value */
    json_t *headers;  /* by name in lower case */
    bool is_websocket, is_http_1_0;
    bool is_https;     /* it came over TLS with the server's own certificate */
    bool is_from_node; /* of this fleet, by its certificate; or http_adopt_socket brought it */
    struct bytes body;
    int spool_fd; /* if on_head sets it, the body is written there, and only counted in body.len */
    const char *body_limit_name; /* optional, for the refusal */
    /* If on_head sets it, this is called in place of reading the body, with what has come after the
     * head. It must call http_take_socket. */
    void (*divert)(struct request *request, struct span unread);

    /* For the router and its handlers. This folder only compares `principal` with others. */
    const struct route *route;
    void *route_user;
    char params[2][HTTP_PARAM_SIZE];
    struct principal *principal;
    void (*on_release)(void *user); /* optional: fires once the request is over */
    void *release_user;
    /* Optional: fires if the client leaves before the answer has begun. The answer is still owed,
     * and may be given from inside this callback. */
    void (*on_abandoned)(void *user);
    void *abandoned_user;
};

struct http_events {
    /* The head has come. May change body.limit. False refuses it before any body is read. */
    bool (*on_head)(struct request *request, struct error *err);
    /* All has come. False answers with the error. */
    bool (*on_request)(struct request *request, struct error *err);
    /* Answers a request that was refused. */
    void (*on_refused)(struct request *request, const struct error *err);
    /* Optional: the request is over, so its principal can be let go of. */
    void (*on_end)(struct request *request);
};

struct http_flow {
    void (*on_drain)(void *user);
    void (*on_gone)(void *user); /* the client has left; http_end is still owed */
    void *user;
};

/* Both give NULL if the request has none of that name. */
static inline const char *http_header(const struct request *request, const char *name) {
    return json_string_value(json_object_get(request->headers, name));
}

static inline const char *http_query(const struct request *request, const char *name) {
    return json_string_value(json_object_get(request->query, name));
}
