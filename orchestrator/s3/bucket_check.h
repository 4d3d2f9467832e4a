/* Tries at start-up what a fleet relies on. Each start has a key of its own to try it with. */
#pragma once
#include "orchestrator/s3/bucket.h"

/* At start-up: refuses a store that cannot be reached or ignores conditions, and finds out whether
 * the bucket has Object Lock. */
bool bucket_check(struct bucket *bucket, struct error *err);
