/* Many requests to the bucket, side by side. Blocks; for any thread but the loop. */
#pragma once
#include "base/json.h"

/* Runs `work` on each of the array `items`, on more threads if they are many. After a failure no
 * more are begun. */
bool parallel_requests_over(const json_t *items,
                            bool (*work)(void *user, json_t *item, struct error *err), void *user,
                            struct error *err);
