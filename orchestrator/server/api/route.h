/* A row of a table of routes. */
#pragma once
#include "orchestrator/http/http_reply.h"
#include "orchestrator/server/access/principal.h"

enum route_flag {
    /* Anyone may call it: a health check, or a connect URL, whose token stands in for a key. */
    ROUTE_NO_KEY = 1 << 0,
    /* It holds nothing, or it needs a header that no page may send to another origin. */
    ROUTE_ANY_ORIGIN = 1 << 1,
    /* Its clients can send a key in no other way. A WebSocket may always do so. */
    ROUTE_KEY_IN_URL = 1 << 2,
    /* Chrome's DevTools may open it. Use this only where the handler checks a token. */
    ROUTE_DEVTOOLS_ORIGIN = 1 << 3,
    /* The console opens it by its address, and so can add no header. */
    ROUTE_CONSOLE_LINK = 1 << 4,
    /* The first parameter is an identity, which the key must open. */
    ROUTE_IDENTITY = 1 << 5,
    /* The first parameter is the id of a session, which its node or else storage knows about. */
    ROUTE_SESSION = 1 << 6,
    /* The first parameter begins with the id of a session, and only that session's node can answer:
     * a token, or the id of an approval. */
    ROUTE_RUNNING_SESSION = 1 << 7,
    /* The same, with the token presented in the place of a key. */
    ROUTE_TOKEN_AS_KEY = 1 << 8,
    /* It always waits for the latest keys and identities, which another node may have changed. */
    ROUTE_FRESH_CONFIG = 1 << 9,
    /* It waits for them if it names an identity that this node lacks: in the query, in the body, or
     * as its first parameter. */
    ROUTE_NAMES_IDENTITY = 1 << 10,
};

/* `user` is the one that came with the route's table. A handler either returns false, and the
 * router answers with the error, or it answers the request, now or later. */
typedef bool route_fn(void *user, struct request *request, struct error *err);

struct route {
    const char *method; /* "WS" is a GET that asks for a WebSocket */
    const char *path;   /* a * takes one segment */
    unsigned roles;     /* none: nobody, unless it has ROUTE_NO_KEY */
    route_fn *handle;
    unsigned flags;
    route_fn *prepare; /* optional: runs before the body is read, and may change its limit */
};

/* The key or token in a header, or in the URL if the route allows that; else NULL. */
const char *route_presented_key(const struct request *request);
