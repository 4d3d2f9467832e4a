/* Sorts the records of a spool, which are in the order of their events, into requests, messages and
 * calls. Bodies stay in the spool. Blocks. */
#pragma once
#include "recorder/archive/spool.h"

struct spool_offsets {
    int64_t *items;
    size_t count;
};

/* One request with its response. Each step of a redirect is one of these. Each member that is JSON
 * has the fields of that kind of record, or is NULL. */
struct spool_leg {
    int64_t position; /* the offset of its first record */
    json_t *request, *sent, *response, *end, *logged;
    json_t *set_cookie;
    int64_t sent_offset;
    struct spool_offsets data, messages;
};

struct spool_index {
    json_t *start;
    struct spool_leg *legs;
    size_t leg_count;
    struct spool_offsets sensitive; /* with the records of typing */
    struct spool_offsets calls, steps;
    json_t *scripts; /* their offsets, by hash */
    bool is_full;
};

/* `out` starts zeroed. Clear it also after a failure. */
bool spool_index_read(const struct spool *spool, struct spool_index *out, struct error *err);
void spool_index_clear(struct spool_index *index);

/* What was really sent if that is known, and otherwise what the page reported. */
const json_t *spool_leg_head(const struct spool_leg *leg);
