/* A policy's `limits`: what its sessions may use. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define LIMITS_MAX_PROCESSES 512
#define LIMITS_THREADS_PER_PROCESS 32
#define LIMITS_LEAST_VM_MB 1536
#define LIMITS_FULL_CPU_SHARE 100
#define LIMITS_ANY_SESSIONS INT64_MAX

struct limits {
    int64_t timeout_seconds, idle_seconds, approval_seconds;
    int64_t standby_seconds; /* 0: never */
    bool has_timeout;        /* if not, a request may ask for more than timeout_seconds */
    int64_t sessions;        /* at once; LIMITS_ANY_SESSIONS if the policy sets no limit */
    int64_t memory_mb, scratch_mb, processes, tabs, requests_per_minute, log_mb;
    int64_t connections, cpu_share;      /* these two hold a session back, and never end it */
    int64_t archive_mb, archive_body_mb; /* past these, content is cut */
};

/* The limits that end a session when it passes them. */
enum limit { LIMIT_MEMORY, LIMIT_SCRATCH, LIMIT_PROCESSES, LIMIT_TABS, LIMIT_REQUESTS, LIMIT_LOG };

int64_t limits_get(const struct limits *limits, enum limit limit);   /* sizes are in bytes */
const char *limits_reason(enum limit limit);                         /* the session's endReason */
char *limits_message(const struct limits *limits, enum limit limit); /* the caller frees it */

/* The niceness at which the scheduler gives about `share` for each 100 that it gives at 0. */
int limits_niceness(int64_t share);
