/* One-time codes (RFC 6238). No I/O. */
#pragma once
#include "base/error.h"

#include <stdint.h>

struct totp_code {
    char text[12];
};

/* `seed` is base32, as sites show it, or an otpauth:// URL. An error never quotes it. */
bool totp_generate(const char *seed, int64_t now_seconds, struct totp_code *out, struct error *err);
