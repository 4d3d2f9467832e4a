/* What one node concludes from its listings of the others' heartbeats. Times are of its own
 * steady clock. No I/O. */
#pragma once
#include "base/json.h"

struct failure_detector {
    int64_t lost_ms;
    json_t *nodes;       /* by name: {record, etag, size, ageMs, changedMs, readMs, readEtag} */
    json_t *doubts;      /* by "NODE INSTANCE": when it was first asked about */
    int64_t listed_ms;   /* when the last listing that succeeded began */
    int64_t unbroken_ms; /* since when this node has reached the bucket without a break */
};

/* The `known` of heartbeat_read. */
json_t *failure_detector_known(const struct failure_detector *detector, int64_t now_ms);
void failure_detector_want(struct failure_detector *detector,
                           const char *node); /* has the next listing read it */
/* `beats` is from heartbeat_read, or NULL if the bucket failed. */
void failure_detector_add(struct failure_detector *detector, json_t *beats, int64_t began_ms,
                          int64_t now_ms);

/* "running", "draining", "left" or "lost", as of the last listing. NULL for an unknown node. */
const char *failure_detector_state(const struct failure_detector *detector, const char *node);
bool failure_detector_has_ended(const struct failure_detector *detector,
                                const char *node); /* left or lost */
bool failure_detector_is_gone(struct failure_detector *detector, const char *node,
                              const char *instance, int64_t now_ms);
const char *failure_detector_long_gone(
    const struct failure_detector *detector); /* one whose record can go, or NULL */
