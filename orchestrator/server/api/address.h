/* The address by which others reach this server, which may be that of a reverse proxy. */
#pragma once
#include "orchestrator/http/http.h"

struct server_address {
    const char *public_url; /* the setting publicUrl, or NULL */
    char authority[64];     /* HOST:PORT, for a client on this machine */
    int port;
};

/* The address as this client sees it: http(s)://HOST:PORT[/PREFIX], with the port always written
 * and no final slash. It is publicUrl, or else Host with X-Forwarded-Proto, -Host, -Port and
 * -Prefix, of which a malformed one is ignored. Without -Proto, the connection gives the scheme.
 * Anyone can send those headers, so use the result only in the reply to that request. The caller
 * frees it. */
char *address_base(const struct server_address *address, const struct request *request);

bool address_is_public_origin(const struct server_address *address, const char *origin);
