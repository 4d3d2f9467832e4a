/* The text of an API key. Storage holds only its SHA-256, which is enough for 192 random bits. */
#pragma once
#include "base/crypto.h"

struct key_text {
    char text[56];
};

static inline struct key_text key_text_generate(void) {
    struct key_text key = {"vk_"};
    crypto_random_hex(key.text + 3, 48);
    return key;
}
