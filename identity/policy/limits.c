#include "identity/policy/limits.h"

#include "base/memory.h"

#include <math.h>

#define WEIGHT_PER_NICENESS 1.25
#define MAX_NICENESS 19

static const struct {
    const char *key;
    int64_t fallback, unit;
    const char *reason, *counted;
} limits[] = {
    [LIMIT_MEMORY] = {"limits.memoryMb", 4096, MIB, "memoryLimit", "MiB of memory"},
    [LIMIT_SCRATCH] = {"limits.scratchMb", 3072, MIB, "scratchLimit",
                       "MiB of site data, downloads and temporary files"},
    [LIMIT_PROCESSES] = {"limits.processes", 256, 1, "processLimit",
                         "processes, or 32 threads for each"},
    [LIMIT_TABS] = {"limits.tabs", 100, 1, "tabLimit", "open tabs"},
    [LIMIT_REQUESTS] = {"limits.requestsPerMinute", 20000, 1, "requestLimit",
                        "requests or new connections in a minute"},
    [LIMIT_LOG] = {"limits.logMb", 512, MIB, "logLimit", "MiB of action log"},
    [LIMIT_CONNECTIONS] = {"limits.connections", 512, 1, NULL, NULL},
    [LIMIT_CPU_SHARE] = {"limits.cpuShare", LIMITS_FULL_CPU_SHARE, 1, NULL, NULL},
};

int64_t limits_get(const json_t *policy, enum limit limit) {
    return json_int_or(policy, limits[limit].key, limits[limit].fallback) * limits[limit].unit;
}

const char *limits_reason(enum limit limit) {
    return limits[limit].reason;
}

char *limits_message(const json_t *policy, enum limit limit) {
    return memory_format("the session passed its limit of %lld %s; raise %s",
                         (long long)(limits_get(policy, limit) / limits[limit].unit),
                         limits[limit].counted, limits[limit].key);
}

int limits_niceness(int64_t share) {
    long steps =
        lround(log((double)LIMITS_FULL_CPU_SHARE / (double)share) / log(WEIGHT_PER_NICENESS));
    return steps < MAX_NICENESS ? (int)steps : MAX_NICENESS;
}
