/* Compares something that a page sends in a re-run with what it sent when it was recorded. A mark
 * matches any value, and readings of the clock and cache-busters match one another. No I/O. */
#pragma once
#include "recorder/rerun/variables.h"

/* From the closest to the furthest. */
enum likeness { LIKE_SAME, LIKE_BUT_FOR_IDS, LIKE_OTHER_BODY, LIKE_OTHER_QUERY, LIKE_NOT };

struct comparison {
    const struct variables *variables;
    int64_t clock_ms;          /* when the recorded session began */
    json_t *pairs;             /* gets what variables_learn takes; may be NULL */
    struct span recorded_rest; /* after LIKE_NOT: from the start of the field that differs */
};

/* Gives LIKE_SAME, LIKE_BUT_FOR_IDS or LIKE_NOT. */
enum likeness comparison_of(struct comparison *comparison, struct span recorded, struct span live);
/* The same, except that it gives LIKE_OTHER_QUERY for URLs that differ only in the order of their
 * parameters, or in the values of at most half of them. */
enum likeness comparison_of_urls(struct comparison *comparison, struct span recorded,
                                 struct span live);

bool comparison_has_variables(struct span recorded); /* if not, a path is like no other path */
