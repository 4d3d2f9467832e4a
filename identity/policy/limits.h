/* What one session may take: the keys of a policy's `limits` that bound its resources. */
#pragma once
#include "base/json.h"

#define LIMITS_MAX_PROCESSES 512
#define LIMITS_THREADS_PER_PROCESS 32
#define LIMITS_FULL_CPU_SHARE 100

enum limit {
    LIMIT_MEMORY,
    LIMIT_SCRATCH,
    LIMIT_PROCESSES,
    LIMIT_TABS,
    LIMIT_REQUESTS,
    LIMIT_LOG,
    LIMIT_CONNECTIONS, /* this and the next hold a session back, and never end it */
    LIMIT_CPU_SHARE,
};

/* The policy's figure or the default; in bytes, if the key is in MiB. */
int64_t limits_get(const json_t *policy, enum limit limit);

/* For a limit that ends a session: its endReason, and its message, which the caller frees. */
const char *limits_reason(enum limit limit);
char *limits_message(const json_t *policy, enum limit limit);

/* The niceness at which the scheduler gives about `share` for each 100 that it gives at 0. */
int limits_niceness(int64_t share);
