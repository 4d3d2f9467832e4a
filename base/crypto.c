#include "base/crypto.h"

#include "base/memory.h"

void crypto_digest_add(struct sha256_ctx *state, struct span data) {
    sha256_update(state, data.len, (const uint8_t *)(data.len ? data.data : ""));
}

struct digest crypto_digest_finish(struct sha256_ctx *state) {
    unsigned char raw[SHA256_DIGEST_SIZE];
    struct digest out;
    sha256_digest(state, sizeof raw, raw);
    sodium_bin2hex(out.hex, sizeof out.hex, raw, sizeof raw);
    return out;
}

struct digest crypto_digest(struct span data) {
    struct sha256_ctx state;
    sha256_init(&state);
    crypto_digest_add(&state, data);
    return crypto_digest_finish(&state);
}

void crypto_random_hex(char *out, size_t digits) {
    randombytes_buf(out, digits);
    for (size_t i = 0; i < digits; i++)
        out[i] = "0123456789abcdef"[out[i] & 15];
    out[digits] = '\0';
}

bool crypto_text_equals(const char *a, const char *b) {
    size_t len = strlen(a);
    return len == strlen(b) && sodium_memcmp(a, b, len) == 0;
}

char *crypto_base64(const void *data, size_t len) {
    size_t size = sodium_base64_encoded_len(len, sodium_base64_VARIANT_ORIGINAL);
    return sodium_bin2base64(memory_new(size), size, data, len, sodium_base64_VARIANT_ORIGINAL);
}

static bool unbase64(struct span text, void *out, size_t size, size_t *len) {
    return text.data && sodium_base642bin(out, size, text.data, text.len, " \r\n", len, NULL,
                                          sodium_base64_VARIANT_ORIGINAL) == 0;
}

bool crypto_unbase64(struct span text, struct bytes *out, struct error *err) {
    AUTO_FREE char *raw = memory_new(text.len);
    size_t len = 0;
    if (!unbase64(text, raw, text.len, &len))
        return error_set(err, ERR_INVALID, "not valid base64");
    return bytes_append(out, raw, len, err);
}

bool crypto_unbase64_exact(struct span text, void *out, size_t len) {
    size_t got = 0;
    return unbase64(text, out, len, &got) && got == len;
}
