/* Files to and from the bucket, streamed and hashed. */
#pragma once
#include "base/mac.h"
#include "orchestrator/s3/bucket.h"

#define BUCKET_PART_BYTES ((int64_t)16 << 20) /* a larger file goes in parts */

/* Sends the whole file, and returns {"key", "size", "sha256", "version"}, the last only if there is
 * one. Keep that in a document: it is what bucket_get_file needs. */
json_t *bucket_put_file(struct bucket *bucket, const char *key, int fd, struct error *err);
/* Writes that very version to the empty file `fd`, and leaves it at its start. Other bytes than
 * were sent are ERR_INVALID. After a failure the file is empty. */
bool bucket_get_file(struct bucket *bucket, const json_t *stored, int fd, struct error *err);

/* The same two for an object that is encrypted under `secret`; see object_cipher.h. "size" and
 * "sha256" are those of the file, and "encrypted" is true. The first holds one part in memory. */
json_t *bucket_put_encrypted(struct bucket *bucket, const struct mac_key *secret, const char *key,
                             int fd, struct error *err);
bool bucket_get_encrypted(struct bucket *bucket, const struct mac_key *secret, const json_t *stored,
                          int fd, struct error *err);
