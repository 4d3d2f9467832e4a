#include "identity/gate/upstream.h"

#include "base/memory.h"
#include "base/os/libcurl.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/gate/forward.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>

#define CONNECT_SECONDS 25L /* Chromium waits 30 s for the gate's answer */
#define STACK_SIZE (512 * KIB)
#define PIECE (64 * KIB)

struct tunnel {
    struct upstream_order order;
    struct libcurl curl;
    CURL *handle;
    char *authorities, *pinned;
    struct curl_slist resolve;
    int fd; /* the thread's end of the pair */
};

#define SET(option, value) tunnel->curl.easy_setopt(tunnel->handle, option, value)

/* Every libcurl decodes the escapes in this option. It decodes the separate options for user and
 * password only before version 8.8. */
static void set_credentials(struct tunnel *tunnel, const struct proxy *proxy) {
    AUTO_BYTES struct bytes pair = {.limit = 6 * PROXY_CREDENTIAL_SIZE};
    struct error err;
    if (!*proxy->username && !*proxy->password)
        return;
    if (url_encode(span_of(proxy->username), &pair, &err) && bytes_add(&pair, SPAN(":"), &err) &&
        url_encode(span_of(proxy->password), &pair, &err))
        SET(CURLOPT_PROXYUSERPWD, pair.data);
}

static void configure(struct tunnel *tunnel) {
    static const char *const schemes[] = {"http", "https", "socks5h"};
    const struct upstream_order *order = &tunnel->order;
    const struct proxy *proxy = &order->proxy;
    AUTO_FREE char *server = memory_format("%s://%s", schemes[proxy->scheme],
                                           host_format(&proxy->host, proxy->port).text);
    AUTO_FREE char *site = memory_format("http://%s", host_format(&order->host, order->port).text);
    SET(CURLOPT_CONNECT_ONLY, 1L);
    SET(CURLOPT_NOSIGNAL, 1L);
    SET(CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    SET(CURLOPT_SSL_ENABLE_ALPN, 0L);
    SET(CURLOPT_NOPROXY, "");
    SET(CURLOPT_URL, order->forward ? server : site);
    SET(CURLOPT_PROXY, order->forward ? "" : server);
    SET(CURLOPT_HTTPPROXYTUNNEL, (long)(!order->forward && proxy->scheme != PROXY_SOCKS5));
    set_credentials(tunnel, proxy);
    if (tunnel->authorities) {
        struct curl_blob blob = {tunnel->authorities, strlen(tunnel->authorities), CURL_BLOB_COPY};
        SET(order->forward ? CURLOPT_CAINFO_BLOB : CURLOPT_PROXY_CAINFO_BLOB, &blob);
    }
    if (order->proxy_address.text[0]) {
        tunnel->resolve.data = tunnel->pinned =
            memory_format(strchr(order->proxy_address.text, ':') ? "%s:%d:[%s]" : "%s:%d:%s",
                          proxy->host.name, proxy->port, order->proxy_address.text);
        SET(CURLOPT_RESOLVE, &tunnel->resolve);
    }
}

static void describe(struct tunnel *tunnel, CURLcode code, struct upstream_failure *out) {
    long status = 0, socks = 0;
    tunnel->curl.easy_getinfo(tunnel->handle, CURLINFO_HTTP_CONNECTCODE, &status);
    tunnel->curl.easy_getinfo(tunnel->handle, CURLINFO_PROXY_ERROR, &socks);
    struct host_text proxy = host_format(&tunnel->order.proxy.host, tunnel->order.proxy.port);
    if (status == 407 || socks == CURLPX_USER_REJECTED || socks == CURLPX_NO_AUTH) {
        TEXT_SET(out->code, UPSTREAM_REJECTED_CODE);
        snprintf(out->why, sizeof out->why, UPSTREAM_REJECTED_WHY, proxy.text);
    } else if (status || socks) {
        TEXT_SET(out->code, "net::ERR_TUNNEL_CONNECTION_FAILED");
        snprintf(out->why, sizeof out->why, "the proxy %s would not connect to it (%s %ld)",
                 proxy.text, status ? "HTTP status" : "libcurl's SOCKS fault",
                 status ? status : socks);
    } else {
        TEXT_SET(out->code, "net::ERR_PROXY_CONNECTION_FAILED");
        snprintf(out->why, sizeof out->why, "the proxy %s failed (%s); check egress.proxies",
                 proxy.text, tunnel->curl.easy_strerror(code));
    }
}

struct pump {
    struct bytes outward, inward;
    bool browser_ended, proxy_ended;
};

/* Each direction reads only when it has nothing left to write, which bounds its memory. */
static bool move_outward(struct tunnel *tunnel, struct pump *pump, struct forward *forward,
                         bool *moved) {
    char piece[PIECE];
    struct error err;
    if (!pump->outward.len && !pump->browser_ended) {
        ssize_t n = recv(tunnel->fd, piece, sizeof piece, MSG_DONTWAIT);
        pump->browser_ended = n == 0 || (n < 0 && errno != EAGAIN);
        struct span got = {piece, n > 0 ? (size_t)n : 0};
        if (!(forward ? forward_request(forward, got, &pump->outward)
                      : bytes_add(&pump->outward, got, &err)))
            return false;
        *moved |= n > 0;
    }
    if (!pump->outward.len)
        return true;
    size_t sent = 0;
    CURLcode code =
        tunnel->curl.easy_send(tunnel->handle, pump->outward.data, pump->outward.len, &sent);
    bytes_consume(&pump->outward, sent);
    *moved |= sent > 0;
    return code == CURLE_OK || code == CURLE_AGAIN;
}

static bool move_inward(struct tunnel *tunnel, struct pump *pump, struct forward *forward,
                        bool *moved) {
    char piece[PIECE];
    struct error err;
    if (!pump->inward.len && !pump->proxy_ended) {
        size_t n = 0;
        CURLcode code = tunnel->curl.easy_recv(tunnel->handle, piece, sizeof piece, &n);
        pump->proxy_ended = code != CURLE_AGAIN && !n;
        if (forward)
            forward_conceal(forward, piece, n);
        bytes_append(&pump->inward, piece, n, &err);
    }
    if (!pump->inward.len)
        return true;
    ssize_t sent =
        send(tunnel->fd, pump->inward.data, pump->inward.len, MSG_DONTWAIT | MSG_NOSIGNAL);
    bytes_consume(&pump->inward, sent > 0 ? (size_t)sent : 0);
    *moved |= sent > 0;
    return sent >= 0 || errno == EAGAIN;
}

static short poll_events(const struct bytes *from_it, const struct bytes *for_it) {
    return (short)((from_it->len ? 0 : POLLIN) | (for_it->len ? POLLOUT : 0));
}

/* False if the browser has hung up while the proxy is not taking its data. */
static bool wait_for_either(int browser_fd, int proxy_fd, const struct pump *pump) {
    short proxy_events = poll_events(&pump->inward, &pump->outward);
    struct pollfd waits[] = {{browser_fd, poll_events(&pump->outward, &pump->inward), 0},
                             {proxy_events ? proxy_fd : -1, proxy_events, 0}};
    bool hung_up = poll(waits, COUNT(waits), -1) > 0 && waits[0].revents & POLLHUP;
    return !hung_up || !pump->outward.len;
}

static void run_pump(struct tunnel *tunnel) {
    const struct upstream_order *order = &tunnel->order;
    struct forward *forward =
        order->forward ? forward_new(&order->proxy, &order->host, order->port) : NULL;
    struct pump pump = {.outward.limit = 8 * MIB, .inward.limit = PIECE};
    curl_socket_t socket = CURL_SOCKET_BAD;
    tunnel->curl.easy_getinfo(tunnel->handle, CURLINFO_ACTIVESOCKET, &socket);
    for (;;) {
        bool moved = false;
        if (!move_outward(tunnel, &pump, forward, &moved) ||
            !move_inward(tunnel, &pump, forward, &moved))
            break;
        if ((pump.browser_ended && !pump.outward.len) || (pump.proxy_ended && !pump.inward.len))
            break;
        if (!moved && !wait_for_either(tunnel->fd, socket, &pump))
            break;
    }
    bytes_clear(&pump.outward);
    bytes_clear(&pump.inward);
    forward_free(forward);
}

static void tunnel_free(struct tunnel *tunnel) {
    if (tunnel->handle)
        tunnel->curl.easy_cleanup(tunnel->handle);
    drop_fd(&tunnel->fd);
    free(tunnel->authorities);
    free(tunnel->pinned);
    explicit_bzero(&tunnel->order, sizeof tunnel->order);
    free(tunnel);
}

/* The thread first sends the outcome over the pair, with an empty code for success. */
static void *run_tunnel(void *user) {
    struct tunnel *tunnel = user;
    struct upstream_failure outcome = {
        "net::ERR_PROXY_CONNECTION_FAILED",
        "proxies need libcurl; install it: sudo apt-get install libcurl4"};
    if (libcurl_load(&tunnel->curl) && (tunnel->handle = tunnel->curl.easy_init())) {
        configure(tunnel);
        CURLcode code = tunnel->curl.easy_perform(tunnel->handle);
        outcome.code[0] = '\0';
        if (code != CURLE_OK)
            describe(tunnel, code, &outcome);
    }
    if (send(tunnel->fd, &outcome, sizeof outcome, MSG_NOSIGNAL) == sizeof outcome &&
        !outcome.code[0])
        run_pump(tunnel);
    tunnel_free(tunnel);
    return NULL;
}

struct opening {
    uv_poll_t poll;
    int fd;
    void (*on_open)(void *user, int fd, const struct upstream_failure *failure);
    void *user;
};

static void on_poll_closed(uv_handle_t *handle) {
    struct opening *opening = (struct opening *)handle;
    struct upstream_failure outcome;
    if (recv(opening->fd, &outcome, sizeof outcome, MSG_DONTWAIT) != sizeof outcome)
        outcome = (struct upstream_failure){"net::ERR_INSUFFICIENT_RESOURCES",
                                            "the session host is out of threads or descriptors"};
    if (outcome.code[0])
        drop_fd(&opening->fd);
    opening->on_open(opening->user, opening->fd, outcome.code[0] ? &outcome : NULL);
    free(opening);
}

static void on_outcome(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    uv_close((uv_handle_t *)poll, on_poll_closed);
}

void upstream_open(uv_loop_t *loop, const struct upstream_order *order,
                   void (*on_open)(void *user, int fd, const struct upstream_failure *failure),
                   void *user) {
    int pair[2] = {-1, -1};
    struct opening *opening = memory_new(sizeof *opening);
    bool paired = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0;
    *opening = (struct opening){.fd = pair[0], .on_open = on_open, .user = user};
    if (!paired) { /* any handle will do for calling back later */
        uv_idle_init(loop, (uv_idle_t *)&opening->poll);
        on_outcome(&opening->poll, 0, 0);
        return;
    }
    uv_poll_init(loop, &opening->poll, pair[0]);
    uv_poll_start(&opening->poll, UV_READABLE, on_outcome);
    struct tunnel *tunnel = memory_new(sizeof *tunnel);
    *tunnel = (struct tunnel){.order = *order, .fd = pair[1]};
    tunnel->authorities = order->authorities ? memory_text(order->authorities) : NULL;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (pthread_create(&thread, &attributes, run_tunnel, tunnel) != 0)
        tunnel_free(tunnel);
    pthread_attr_destroy(&attributes);
}
