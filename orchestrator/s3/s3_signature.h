/* AWS Signature Version 4. libcurl has it too, but 8.14 to 8.18 sign %2B as a space. No I/O. */
#pragma once
#include "orchestrator/s3/s3_place.h"

#include <time.h>

/* The request's header lines as an array of strings: those of `headers`, and the ones that sign it.
 * `url` is from s3_place_url. `headers` maps lower-case names to values, of which empty ones are
 * left out; it must have x-amz-content-sha256. */
json_t *s3_signature_headers(const struct s3_place *place, const char *method, const char *url,
                             const json_t *headers, time_t now);
