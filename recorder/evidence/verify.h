/* Checks a bundle offline, against keys that the caller trusts. Blocks. */
#pragma once
#include "base/json.h"
#include "recorder/evidence/timestamp.h"
#include "recorder/log/minisign.h"

#define VERIFY_MAX_PROBLEMS 100

/* Returns {"ok", "sessions": [{id, identity, status, startedAt, endedAt, entries, files, signer,
 * timestamped, timestamp}], "problems": [{file, problem}]}. `timestamp` is {time, authority, late}
 * or null. NULL only if the bundle cannot be read at all. */
json_t *verify_bundle(const char *path, const struct minisign_public *trusted, size_t count,
                      struct error *err);

struct verify_options {
    struct authorities *authorities; /* if given, each session needs a timestamp from one of them */
    const json_t *late; /* for one session's folder: its late timestamp, as {token, minisig} */
};

json_t *verify_bundle_with(const char *path, const struct minisign_public *trusted, size_t count,
                           const struct verify_options *options, struct error *err);
