#include "base/mac.h"

#include <string.h>

struct digest mac_sign(const struct mac_key *key, const char *purpose, struct span content) {
    crypto_generichash_state state;
    unsigned char raw[crypto_generichash_BYTES];
    struct digest mac;
    crypto_generichash_init(&state, key->bytes, sizeof key->bytes, sizeof raw);
    crypto_generichash_update(&state, (const unsigned char *)purpose, strlen(purpose) + 1);
    crypto_generichash_update(&state, (const unsigned char *)content.data, content.len);
    crypto_generichash_final(&state, raw, sizeof raw);
    sodium_bin2hex(mac.hex, sizeof mac.hex, raw, sizeof raw);
    return mac;
}
