#include "orchestrator/tls/tls_port.h"

#include "base/text.h"

#include <openssl/ssl.h>

static int choose_certificate(SSL *ssl, int *alert, void *user) {
    const struct tls_port *port = user;
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    bool wants_fleet = port->fleet && text_equals(name, FLEET_CERTIFICATE_NAME);
    if (!wants_fleet && port->own)
        return SSL_TLSEXT_ERR_OK;
    if (wants_fleet && SSL_set_SSL_CTX(ssl, port->fleet->context)) {
        SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
        return SSL_TLSEXT_ERR_OK;
    }
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

SSL *tls_port_accept(const struct tls_port *port) {
    SSL_CTX *context =
        port->own ? certificate_watch_current(port->own)->context : port->fleet->context;
    SSL_CTX_set_tlsext_servername_callback(context, choose_certificate);
    SSL_CTX_set_tlsext_servername_arg(context, (void *)port);
    SSL *ssl = SSL_new(context);
    if (ssl)
        SSL_set_accept_state(ssl);
    return ssl;
}

enum tls_client tls_port_client(const struct tls_port *port, const SSL *ssl) {
    if (!port->fleet || SSL_get_SSL_CTX(ssl) != port->fleet->context)
        return TLS_PUBLIC;
    bool is_proven = SSL_get0_peer_certificate(ssl) && SSL_get_verify_result(ssl) == X509_V_OK;
    return is_proven ? TLS_NODE : TLS_BALANCER;
}

/* An IPv4 address is given as IPv6 maps it. */
static bool address_of(int (*get)(int, struct sockaddr *, socklen_t *), int fd,
                       struct in6_addr *out) {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {.v6 = {0}};
    if (get(fd, &address.any, &(socklen_t){sizeof address}) < 0)
        return false;
    *out = address.v6.sin6_addr;
    if (address.any.sa_family == AF_INET)
        *out = (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), address.v4.sin_addr.s_addr}};
    return true;
}

static int get_own(int fd, struct sockaddr *address, socklen_t *len) {
    return getsockname(fd, address, len);
}

static int get_peer(int fd, struct sockaddr *address, socklen_t *len) {
    return getpeername(fd, address, len);
}

/* The kernel gives a connection to one of its own addresses that address as the source, or
 * 127.0.0.1 for the rest of the loopback network. */
bool tls_port_allows_plain(const struct tls_port *port, int fd) {
    struct in6_addr own, peer;
    if (!port->own)
        return true;
    if (!address_of(get_own, fd, &own) || !address_of(get_peer, fd, &peer))
        return false;
    return IN6_ARE_ADDR_EQUAL(&own, &peer) ||
           (IN6_IS_ADDR_V4MAPPED(&peer) && peer.s6_addr32[3] == htonl(INADDR_LOOPBACK));
}
