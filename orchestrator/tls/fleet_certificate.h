/* The one certificate that all nodes of a fleet show, and the only one that they trust. Its Ed25519
 * key is derived from the fleet's secret, and nothing else in it varies, so every node makes the
 * same bytes and no file has to be distributed. It never changes, so any thread may use it. */
#pragma once
#include "base/mac.h"

/* A client asks for this certificate by this name. Nobody looks it up. */
#define FLEET_CERTIFICATE_NAME "fleet.vitrine.internal"
#define FLEET_CERTIFICATE_FILE "fleet.crt" /* for a balancer, in the folder of secrets */

struct fleet_certificate {
    char *pem, *key_pem;
    struct ssl_ctx_st *context; /* shows the certificate, and checks the peer's if it has one */
};

struct fleet_certificate *fleet_certificate_new(const struct mac_key *secret, struct error *err);
void fleet_certificate_free(struct fleet_certificate *certificate); /* accepts NULL */

/* A new connection to another node, for tls_pump_new. NULL if memory is short. */
struct ssl_st *fleet_certificate_dial(const struct fleet_certificate *certificate);
