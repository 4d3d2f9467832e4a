/* Checks an OpenID Connect ID token. libjose checks its signature. No I/O. */
#pragma once
#include "base/json.h"

struct id_token_demands {
    const json_t *keys; /* the provider's JWK set */
    const char *issuer, *client_id, *nonce;
    int64_t now_seconds;
};

json_t *id_token_read(struct span token, const struct id_token_demands *demands,
                      struct error *err); /* its claims */
