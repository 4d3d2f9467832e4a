/* What one node concludes from its listings of the others' signs of life. Times are of its own
 * steady clock. No I/O. */
#pragma once
#include "base/json.h"

struct sightings {
    int64_t lost_ms;
    json_t *nodes;       /* by name: {record, etag, size, ageMs, changedMs, readMs, readEtag} */
    json_t *doubts;      /* by "NODE INSTANCE": when it was first asked about */
    int64_t listed_ms;   /* when the last listing that succeeded began */
    int64_t unbroken_ms; /* since when this node has reached the bucket without a break */
};

/* The `known` of signs_read. */
json_t *sightings_known(const struct sightings *seen, int64_t now_ms);
void sightings_want(struct sightings *seen, const char *node); /* has the next listing read it */
/* `signs` is from signs_read, or NULL if the bucket failed. */
void sightings_add(struct sightings *seen, json_t *signs, int64_t began_ms, int64_t now_ms);

/* "running", "draining", "left" or "lost", as of the last listing. NULL for an unknown node. */
const char *sightings_state(const struct sightings *seen, const char *node);
bool sightings_has_ended(const struct sightings *seen, const char *node); /* left or lost */
bool sightings_is_gone(struct sightings *seen, const char *node, const char *instance,
                       int64_t now_ms);
const char *
sightings_long_gone(const struct sightings *seen); /* one whose record can go, or NULL */
