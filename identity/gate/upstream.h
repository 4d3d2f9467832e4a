/* Connections through an upstream proxy, which resolves the name. Each has a thread that drives
 * libcurl and passes its bytes to the loop over a socket pair, so that TLS to the proxy is no
 * special case. libcurl is loaded on first use, as most sessions have no proxy. */
#pragma once
#include "base/os/loop.h"
#include "identity/net/proxy.h"

struct upstream_order {
    struct proxy proxy;
    struct address_text proxy_address; /* from egress.hosts; "" to look the proxy's name up */
    struct host host;
    int port;
    bool forward;            /* plain HTTP for an HTTP proxy: see forward.h */
    const char *authorities; /* further PEM certificates for an HTTPS proxy; may be NULL */
};

#define UPSTREAM_REJECTED_CODE "net::ERR_PROXY_AUTH_REQUESTED"
#define UPSTREAM_REJECTED_WHY "the proxy %s rejected the user name or password; correct them"

struct upstream_failure {
    char code[48]; /* Chromium's name for such a fault */
    char why[400];
};

/* `on_open` fires once, on the loop, never from inside this call. It takes `fd`; with -1, `failure`
 * says why. There is no fallback to a direct connection. */
void upstream_open(uv_loop_t *loop, const struct upstream_order *order,
                   void (*on_open)(void *user, int fd, const struct upstream_failure *failure),
                   void *user);
