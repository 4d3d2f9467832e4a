#include "orchestrator/data/webhook_format.h"

#include "base/crypto.h"
#include "base/memory.h"

#define SECRET_PREFIX "whsec_"
#define SECRET_MIN_BYTES 16

const char *const webhook_events[] = {"approval.requested",
                                      "approval.closed",
                                      "handoff.requested",
                                      "session.refusal",
                                      "session.flagged",
                                      "session.ended",
                                      NULL};

static bool read_secret(struct span text, struct bytes *key, struct error *err) {
    return span_starts(text, SECRET_PREFIX)
               ? crypto_unbase64(span_from(text, strlen(SECRET_PREFIX)), key, err)
               : bytes_add(key, text, err);
}

bool webhook_check_secret(json_t *value, struct error *err) {
    AUTO_BYTES struct bytes key = {.limit = KIB};
    return (read_secret(json_span(value), &key, err) && key.len >= SECRET_MIN_BYTES) ||
           error_set(
               err, ERR_INVALID,
               "must hold 16 to 1024 bytes; make one with: echo whsec_$(openssl rand -base64 32)");
}

char *webhook_sign(struct span secret, const char *id, const char *seconds, const char *body) {
    AUTO_BYTES struct bytes key = {.limit = KIB};
    AUTO_FREE char *content = memory_format("%s.%s.%s", id, seconds, body);
    struct error checked_at_start;
    crypto_auth_hmacsha256_state state;
    unsigned char mac[crypto_auth_hmacsha256_BYTES];
    read_secret(secret, &key, &checked_at_start);
    crypto_auth_hmacsha256_init(&state, (unsigned char *)key.data, key.len);
    crypto_auth_hmacsha256_update(&state, (unsigned char *)content, strlen(content));
    crypto_auth_hmacsha256_final(&state, mac);
    return crypto_base64(mac, sizeof mac);
}
