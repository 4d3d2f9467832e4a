#include "base/crypto.h"

#include "base/memory.h"

#include <nettle/base64.h>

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
    char *text = memory_new(BASE64_ENCODE_RAW_LENGTH(len) + 1);
    if (len)
        base64_encode_raw(text, len, data);
    return text;
}

bool crypto_unbase64(struct span text, struct bytes *out, struct error *err) {
    AUTO_FREE char *raw = memory_new(text.len);
    struct base64_decode_ctx state;
    size_t len = 0;
    base64_decode_init(&state);
    if (!text.data || !base64_decode_update(&state, &len, (uint8_t *)raw, text.len, text.data) ||
        !base64_decode_final(&state))
        return error_set(err, ERR_INVALID, "not valid base64");
    return bytes_append(out, raw, len, err);
}

bool crypto_unbase64_exact(struct span text, void *out, size_t len) {
    size_t got = 0;
    return text.data &&
           sodium_base642bin(out, len, text.data, text.len, " \r\n", &got, NULL,
                             sodium_base64_VARIANT_ORIGINAL) == 0 &&
           got == len;
}
