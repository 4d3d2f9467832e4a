/* Checks a bundle offline, against keys that the caller trusts. Blocks. */
#pragma once
#include "base/json.h"
#include "recorder/minisign.h"

#define VERIFY_MAX_PROBLEMS 100

/* Returns {"ok", "sessions": [{id, identity, status, startedAt, endedAt, entries, files, signer}],
 * "problems": [{file, problem}]}. NULL only if the bundle cannot be read at all. */
json_t *verify_bundle(const char *path, const struct minisign_public *trusted, size_t count,
                      struct error *err);
