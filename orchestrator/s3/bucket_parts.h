/* A large file as many encrypted objects, PREFIX0, PREFIX1 and so on, which come back side by side.
 * Each object is bound to its name and has a known size, so the file needs no hash, provided that
 * `secret` and `prefix` serve for one file only. Blocks; for any thread but the loop. */
#pragma once
#include "base/mac.h"
#include "orchestrator/s3/bucket.h"

struct bucket_parts {
    struct bucket *bucket;
    const struct mac_key *secret;
    const char *prefix;
    int fd;
    int64_t size;
};

bool bucket_parts_put(const struct bucket_parts *parts, struct error *err);
/* Other bytes than were sent are ERR_INVALID. After a failure, the file must not be used. */
bool bucket_parts_get(const struct bucket_parts *parts, struct error *err);
