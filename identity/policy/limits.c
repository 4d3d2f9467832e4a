#include "identity/policy/limits.h"

#include "base/memory.h"

#include <math.h>
#include <stddef.h>

#define WEIGHT_PER_NICENESS 1.25
#define MAX_NICENESS 19

#define AT(member) offsetof(struct limits, member)

static const struct {
    const char *key;
    size_t offset;
    int64_t unit;
    const char *reason, *counted;
} table[] = {
    [LIMIT_MEMORY] = {"memoryMb", AT(memory_mb), MIB, "memoryLimit", "MiB of memory"},
    [LIMIT_SCRATCH] = {"scratchMb", AT(scratch_mb), MIB, "scratchLimit",
                       "MiB of site data, downloads and temporary files"},
    [LIMIT_PROCESSES] = {"processes", AT(processes), 1, "processLimit",
                         "processes, or 32 threads for each"},
    [LIMIT_TABS] = {"tabs", AT(tabs), 1, "tabLimit", "open tabs"},
    [LIMIT_REQUESTS] = {"requestsPerMinute", AT(requests_per_minute), 1, "requestLimit",
                        "requests or new connections in a minute"},
    [LIMIT_LOG] = {"logMb", AT(log_mb), MIB, "logLimit", "MiB of action log"},
};

static int64_t figure_of(const struct limits *limits, enum limit limit) {
    return *(const int64_t *)((const char *)limits + table[limit].offset);
}

int64_t limits_get(const struct limits *limits, enum limit limit) {
    return figure_of(limits, limit) * table[limit].unit;
}

const char *limits_reason(enum limit limit) {
    return table[limit].reason;
}

char *limits_message(const struct limits *limits, enum limit limit) {
    return memory_format("the session passed its limit of %lld %s; raise limits.%s",
                         (long long)figure_of(limits, limit), table[limit].counted,
                         table[limit].key);
}

int limits_niceness(int64_t share) {
    long steps =
        lround(log((double)LIMITS_FULL_CPU_SHARE / (double)share) / log(WEIGHT_PER_NICENESS));
    return steps < MAX_NICENESS ? (int)steps : MAX_NICENESS;
}
