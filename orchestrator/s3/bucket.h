/* An S3 bucket, below a prefix that keys here leave out. libcurl is loaded by bucket_new, so a
 * server without a fleet never maps it. Every call blocks, for a bounded time, and suits any
 * thread.
 *
 * Failures: ERR_NOT_FOUND for a missing object, ERR_CONFLICT for a condition that did not hold,
 * ERR_DENIED for what the store refuses, and ERR_UNAVAILABLE for what may pass later. After that
 * last, a write may have happened, or may still happen; after ERR_CONFLICT it has not. */
#pragma once
#include "base/crypto.h"
#include "base/json.h"

#define BUCKET_PART_BYTES ((int64_t)16 << 20) /* a larger file goes in parts */
#define BUCKET_IF_ABSENT ""

struct bucket_object {
    char etag[128];
    char version[1025]; /* "" in a bucket without versions */
    int64_t size;
};

struct bucket;
/* `settings` is the setting "fleet". Credentials and region come from the AWS variables. */
struct bucket *bucket_new(const json_t *settings, struct error *err);
/* At start-up: refuses a store that cannot be reached or ignores conditions, and finds out whether
 * the bucket has Object Lock. */
bool bucket_check(struct bucket *bucket, struct error *err);
bool bucket_has_lock(const struct bucket *bucket);

/* `object` may be NULL in each of these. If it comes with the ETag that the object still has,
 * bucket_get succeeds and leaves `out` empty. */
bool bucket_get(struct bucket *bucket, const char *key, struct bytes *out,
                struct bucket_object *object, struct error *err);
/* `if_etag` is NULL for no condition, BUCKET_IF_ABSENT, or the ETag that the object must have. */
bool bucket_put(struct bucket *bucket, const char *key, struct span content, const char *if_etag,
                struct bucket_object *object, struct error *err);

/* Sends the whole file, and returns {"key", "size", "sha256", "version"}, the last only if there is
 * one. Keep that in a document: it is what bucket_get_file needs. */
json_t *bucket_put_file(struct bucket *bucket, const char *key, int fd, struct error *err);
/* Writes that very version to the empty file `fd`, and leaves it at its start. Other bytes than
 * were sent are ERR_INVALID. After a failure the file is empty. */
bool bucket_get_file(struct bucket *bucket, const json_t *stored, int fd, struct error *err);
/* Sets or lifts the legal hold on that version. Without Object Lock it does nothing. */
bool bucket_hold(struct bucket *bucket, const json_t *stored, bool held, struct error *err);

struct bucket_entry {
    const char *key, *etag;
    int64_t size;
    int64_t age_ms; /* by the store's own clock, to about a second */
};

/* Visits every object below `prefix` whose key comes after `after` (or NULL), page by page. Stores
 * differ in their order, unless the keys are of one length and in one folder. */
bool bucket_list(struct bucket *bucket, const char *prefix, const char *after,
                 bool (*visit)(void *user, const struct bucket_entry *entry, struct error *err),
                 void *user, struct error *err);

/* Removes for good every version of every object whose key starts with `prefix`. With `older_only`,
 * each object's current version stays. A version under a legal hold is ERR_DENIED. */
bool bucket_purge(struct bucket *bucket, const char *prefix, bool older_only, struct error *err);
