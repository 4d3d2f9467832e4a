/* Takes one connection of the gate from an allowed name to a connected socket: finds the addresses,
 * judges each, and dials one or goes through the policy's proxy. Thread: the event loop. */
#pragma once
#include "identity/gate/dial.h"
#include "identity/gate/egress.h"

/* What all routes of a gate share. */
struct gate_router {
    uv_loop_t *loop;
    const struct policy *policy;
    const json_t *secrets;
    struct egress *egress;
    int server_port; /* Vitrine's own, which no policy opens */
};

/* What the gate reports about a connection. */
struct gate_attempt {
    struct span host; /* canonical, unless it was refused for being no host at all */
    int port;
    struct egress_verdict verdict;
    struct address_list addresses; /* those that may be dialled */
    const char *proxy;             /* without credentials; NULL for a direct connection */
    bool is_websocket;
};

struct route_events {
    /* The attempt has its verdict and its addresses. */
    void (*on_judged)(void *user);
    /* Takes `fd`. With -1, `code` is Chromium's name for the fault. */
    void (*on_connected)(void *user, int fd, const char *code, const char *why);
};

struct gate_route {
    const struct gate_router *router;
    const struct route_events *events;
    void *user;
    struct host host;
    struct gate_attempt attempt;
    bool is_http; /* without TLS */
    const struct proxy_entry *proxy;
    bool forwards; /* an HTTP proxy gets the requests themselves, and no CONNECT */
};

/* Each leads to one event, which may fire from inside the call and may free the route. Neither can
 * be cancelled, so the route has to last until then. */
void route_resolve(struct gate_route *route); /* leads to on_judged */
void route_connect(struct gate_route *route); /* after an allowing verdict; leads to on_connected */
