/* Random names come from libsodium, so call sodium_init first. Hashes and base64 are nettle's,
 * which are several times as fast. */
#pragma once
#include "base/bytes.h"

#include <nettle/sha2.h>
#include <sodium.h>

struct digest {
    char hex[65]; /* SHA-256, lower case */
};

struct digest crypto_digest(struct span data);
struct digest crypto_digest_finish(struct sha256_ctx *state);
void crypto_digest_add(struct sha256_ctx *state, struct span data);

void crypto_random_hex(char *out, size_t digits); /* writes `digits` digits and a NUL */
/* Takes the same time wherever the two differ. */
bool crypto_text_equals(const char *a, const char *b);

char *crypto_base64(const void *data, size_t len); /* the caller frees it */
bool crypto_unbase64(struct span text, struct bytes *out, struct error *err);
/* For keys: it takes the same time for any. True only if `text` holds exactly `len` bytes. */
bool crypto_unbase64_exact(struct span text, void *out, size_t len);
