/* The public keys whose signatures a check accepts. A bundle's own word is never among them. */
#pragma once
#include "base/json.h"
#include "recorder/minisign.h"

#define TRUST_MAX_KEYS 256

struct trust {
    struct minisign_public keys[TRUST_MAX_KEYS];
    size_t count;
};

/* From the files in `paths`; if that is NULL, from this machine's data folder. */
bool trust_load(struct trust *trust, const json_t *paths, struct error *err);
