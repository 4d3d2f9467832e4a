/* The TLS of the server's one port. A client that asks for FLEET_CERTIFICATE_NAME gets the fleet's
 * certificate and is asked for its own. Any other gets the server's certificate, if there is one.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/tls/certificate_watch.h"
#include "orchestrator/tls/fleet_certificate.h"

#define TLS_FIRST_BYTE 0x16 /* of a handshake; no HTTP request begins with it */

struct tls_port {
    const struct certificate_watch *own;   /* or NULL */
    const struct fleet_certificate *fleet; /* or NULL */
};

enum tls_client {
    TLS_NONE,     /* it does not use TLS */
    TLS_PUBLIC,   /* it was shown the server's own certificate */
    TLS_BALANCER, /* it was shown the fleet's, and showed none */
    TLS_NODE,     /* it proved that it has the fleet's key */
};

static inline bool tls_port_is_on(const struct tls_port *port) {
    return port->own || port->fleet;
}

/* A new connection, for tls_pump_new. Keeps `port`. NULL if memory is short. */
struct ssl_st *tls_port_accept(const struct tls_port *port);
/* Once the handshake is done. */
enum tls_client tls_port_client(const struct tls_port *port, const struct ssl_st *ssl);
/* Whether the client of the TCP socket may do without TLS. If the server has a certificate of its
 * own, only a client on this machine may, since its bytes cross no network. */
bool tls_port_allows_plain(const struct tls_port *port, int fd);
