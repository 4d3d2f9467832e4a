#include "identity/secrets/totp.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"

#include <ctype.h>
#include <nettle/hmac.h>
#include <nettle/nettle-meta.h>

static struct span parameter(struct span query, const char *name, const char *fallback) {
    while (query.len) {
        struct span value = span_cut(&query, '&');
        if (span_equals_nocase(span_cut(&value, '='), name))
            return value;
    }
    return span_of(fallback);
}

static bool read_base32(struct span text, struct bytes *out, struct error *err) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
    uint32_t bits = 0;
    int count = 0;
    for (size_t i = 0; i < text.len && text.data[i] != '=' && text.data[i] != '%'; i++) {
        if (text.data[i] == ' ' || text.data[i] == '-')
            continue;
        const char *digit = strchr(digits, toupper((unsigned char)text.data[i]));
        if (!digit)
            return false;
        bits = bits << 5 | (uint32_t)(digit - digits);
        count += 5;
        if (count < 8)
            continue;
        count -= 8;
        unsigned char byte = (unsigned char)(bits >> count);
        if (!bytes_append(out, &byte, 1, err))
            return false;
    }
    return out->len > 0;
}

static const struct nettle_hash *hash_named(struct span name) {
    if (span_equals_nocase(name, "sha1"))
        return &nettle_sha1;
    if (span_equals_nocase(name, "sha256"))
        return &nettle_sha256;
    return span_equals_nocase(name, "sha512") ? &nettle_sha512 : NULL;
}

bool totp_generate(const char *seed, int64_t now_seconds, struct totp_code *out,
                   struct error *err) {
    struct span query = url_split(span_of(seed)).query;
    const struct nettle_hash *hash = hash_named(parameter(query, "algorithm", "sha1"));
    AUTO_BYTES struct bytes key = {.limit = 256};
    int64_t digits = 0, period = 0;
    if (!hash || !read_base32(parameter(query, "secret", seed), &key, err) ||
        !text_to_number(parameter(query, "digits", "6"), 6, 9, &digits) ||
        !text_to_number(parameter(query, "period", "30"), 1, 3600, &period))
        return error_set(err, ERR_INVALID,
                         "it is not a TOTP seed; set it to the base32 key, or the otpauth:// URL");
    uint64_t counter = htobe64((uint64_t)(now_seconds / period));
    struct sha512_ctx outer, inner, state; /* the largest of the three */
    uint8_t mac[SHA512_DIGEST_SIZE];
    hmac_set_key(&outer, &inner, &state, hash, key.len, (const uint8_t *)key.data);
    hmac_update(&state, hash, sizeof counter, (const uint8_t *)&counter);
    hmac_digest(&outer, &inner, &state, hash, hash->digest_size, mac);
    uint32_t number;
    memcpy(&number, mac + (mac[hash->digest_size - 1] & 15), sizeof number);
    char all[12];
    snprintf(all, sizeof all, "%010u", be32toh(number) & 0x7fffffff);
    TEXT_SET(out->text, all + 10 - digits);
    return true;
}
