#include "identity/gate/route.h"

#include "base/memory.h"
#include "identity/gate/upstream.h"

#include <errno.h>

static struct egress_verdict judge_address(const struct gate_route *route,
                                           const struct address *address) {
    const struct gate_router *router = route->router;
    if (route->attempt.port == router->server_port && dial_is_this_machine(address))
        return (struct egress_verdict){
            .rule = "server port",
            .remedy = "it is Vitrine's own port, which no policy opens; use another port"};
    return egress_judge_address(router->egress, &route->host, route->attempt.port, address);
}

static void on_resolved(void *user, const struct address_list *found) {
    struct gate_route *route = user;
    struct gate_attempt *attempt = &route->attempt;
    for (size_t i = 0; i < found->count; i++) {
        struct egress_verdict verdict = judge_address(route, &found->items[i]);
        if (verdict.allowed || i == 0)
            attempt->verdict = verdict;
        if (verdict.allowed)
            attempt->addresses.items[attempt->addresses.count++] = found->items[i];
    }
    route->events->on_judged(route->user);
}

void route_resolve(struct gate_route *route) {
    const struct egress *egress = route->router->egress;
    const struct host *host = &route->host;
    struct address_list known = {.items[0] = host->address, .count = 1};
    route->proxy = egress_proxy_for(egress, host, route->attempt.port);
    route->attempt.proxy = route->proxy ? route->proxy->server : NULL;
    if (route->proxy && !host->is_address && !host_is_localhost(host)) {
        on_resolved(route, &(struct address_list){0}); /* the proxy looks it up */
    } else if (host->is_address || egress_mapped_address(egress, host, &known.items[0])) {
        on_resolved(route, &known);
    } else if (host_is_localhost(host)) {
        known.count = 2;
        address_parse("127.0.0.1", &known.items[0]);
        address_parse("::1", &known.items[1]);
        on_resolved(route, &known);
    } else {
        dial_resolve(route->router->loop, host->name, on_resolved, route);
    }
}

static void on_dialled(void *user, int fd, int cause) {
    struct gate_route *route = user;
    const char *code = "net::ERR_ADDRESS_UNREACHABLE";
    if (cause == ECONNREFUSED)
        code = "net::ERR_CONNECTION_REFUSED";
    else if (cause == ETIMEDOUT)
        code = "net::ERR_CONNECTION_TIMED_OUT";
    route->events->on_connected(route->user, fd, code, strerror(cause));
}

static void on_tunnel_open(void *user, int fd, const struct upstream_failure *failure) {
    struct gate_route *route = user;
    route->events->on_connected(route->user, fd, failure ? failure->code : NULL,
                                failure ? failure->why : NULL);
}

static void connect_through_proxy(struct gate_route *route) {
    const struct gate_router *router = route->router;
    struct upstream_order order = {.host = route->host, .port = route->attempt.port};
    struct error err;
    if (!proxy_from_entry(route->proxy, router->secrets, &order.proxy, &err)) {
        route->events->on_connected(route->user, -1, "net::ERR_PROXY_CONNECTION_FAILED",
                                    err.message);
        return;
    }
    AUTO_BYTES struct bytes authorities = {.limit = 2 * MIB};
    const struct text_list *certificates = &router->policy->browser.ca_certificates;
    for (size_t i = 0; i < certificates->count; i++)
        bytes_add(&authorities, span_of(certificates->items[i]), &err);
    order.authorities = authorities.data;
    struct address mapped;
    if (egress_mapped_address(router->egress, &order.proxy.host, &mapped))
        order.proxy_address = address_format(&mapped);
    route->forwards = order.forward = route->is_http && order.proxy.scheme != PROXY_SOCKS5;
    upstream_open(router->loop, &order, on_tunnel_open, route);
}

void route_connect(struct gate_route *route) {
    const struct gate_attempt *attempt = &route->attempt;
    if (route->proxy)
        connect_through_proxy(route);
    else if (attempt->addresses.count)
        dial_connect(route->router->loop, &attempt->addresses, attempt->port, on_dialled, route);
    else
        route->events->on_connected(route->user, -1, "net::ERR_NAME_NOT_RESOLVED",
                                    "the name was not found");
}
