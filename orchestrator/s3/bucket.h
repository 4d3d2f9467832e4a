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
#include "orchestrator/s3/s3_message.h"

#define BUCKET_IF_ABSENT ""

struct bucket;
/* `url` is s3://BUCKET[/PREFIX], and `endpoint` may be NULL. The credentials and the region come
 * from the AWS variables. */
struct bucket *bucket_new(const char *url, const char *endpoint, struct error *err);
bool bucket_has_lock(const struct bucket *bucket);

/* `object` may be NULL in each of these. If it comes with the ETag that the object still has,
 * bucket_get succeeds and leaves `out` empty. */
bool bucket_get(struct bucket *bucket, const char *key, struct bytes *out,
                struct bucket_object *object, struct error *err);
/* `if_etag` is NULL for no condition, BUCKET_IF_ABSENT, or the ETag that the object must have. */
bool bucket_put(struct bucket *bucket, const char *key, struct span content, const char *if_etag,
                struct bucket_object *object, struct error *err);

/* Sets or lifts the legal hold on that version. Without Object Lock it does nothing. */
bool bucket_hold(struct bucket *bucket, const json_t *stored, bool held, struct error *err);
