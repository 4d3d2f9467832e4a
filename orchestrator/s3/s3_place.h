/* Where a bucket is and who asks, and the URLs of its objects. No I/O. */
#pragma once
#include "base/json.h"

#define S3_URL_LIMIT ((size_t)16 << 10)

struct s3_place {
    char root[2200];  /* the bucket's URL, without a final slash */
    char prefix[304]; /* "", or with a final slash */
    char region[65];
    char key_id[256], secret[256], token[8192];
    char authorities[4096]; /* a path, or "" for the system's */
};

/* From the settings fleet.bucket and fleet.endpoint, and the AWS variables. */
bool s3_place_read(struct s3_place *place, const char *bucket, const char *chosen_endpoint,
                   struct error *err);

struct s3_parameter {
    const char *name, *value; /* left out if `value` is NULL */
};

#define S3_PARAMETERS 4

/* Appends the URL of `key`, or with NULL that of the bucket. It is signed as it stands, so this is
 * the canonical form, for which `query` must be sorted by name. */
bool s3_place_url(const struct s3_place *place, const char *key,
                  const struct s3_parameter query[S3_PARAMETERS], struct bytes *out,
                  struct error *err);
