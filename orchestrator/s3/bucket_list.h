/* Listings, page by page, and the removal of what they find. */
#pragma once
#include "orchestrator/s3/bucket.h"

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
