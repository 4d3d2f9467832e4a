/* A keyed hash that only holders of the key can make. For any thread. */
#pragma once
#include "base/crypto.h"

#include <sodium.h>

struct mac_key {
    unsigned char bytes[crypto_generichash_KEYBYTES];
};

/* `purpose` keeps one use of a key apart from another. */
struct digest mac_sign(const struct mac_key *key, const char *purpose, struct span content);
