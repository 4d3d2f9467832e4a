/* Identities' secrets. The catalog holds each as a box: base64 of a version byte, a nonce and its
 * XChaCha20-Poly1305 ciphertext under the storage key, bound to its identity and name. No route
 * gives a value back. server->secrets maps each identity to its boxes by name. */
#pragma once
#include "orchestrator/server/server.h"

json_t *secret_store_box(const struct server *server, const char *identity, const char *name,
                         struct span value);
/* The values that the policy refers to, for a session's host. */
json_t *secret_store_open(const struct server *server, const json_t *policy, struct error *err);
bool secret_store_is_used(const json_t *policy, const char *name);
