/* The public keys whose signatures a check accepts. It never takes one from the bundle itself. */
#pragma once
#include "recorder/log/minisign.h"

#define TRUST_MAX_KEYS 256
#define TRUST_CURRENT "signing.pub"
#define TRUST_RETIRED "retired-keys"

struct trust {
    struct minisign_public keys[TRUST_MAX_KEYS];
    size_t count;
};

/* `text` is that of a key's file, which an error calls `name`. */
bool trust_add(struct trust *trust, struct span text, const char *name, struct error *err);
bool trust_add_file(struct trust *trust, const char *path, struct error *err);
/* Adds the current key, and then the retired ones. */
bool trust_add_data_folder(struct trust *trust, const char *folder, struct error *err);
