/* What a search for sessions asks for. No I/O. */
#pragma once
#include "base/json.h"

#define SESSION_FILTER_PENDING                                        \
    "pending" /* as `review`: it is flagged, and nobody has marked it \
               */

/* A text that is NULL sets no condition. */
struct session_filter {
    json_t *document; /* which the texts point into */
    const char *identity, *key, *status, *review;
    const char *since, *until; /* as clock_format writes them */
    const char *words;         /* the filter `text`, as words_query writes it */
    const char *before;        /* the id of the session with which the last page ended */
    json_t *terms;             /* an array of search terms, all of which a session must have */
    json_t *absent_terms;      /* and of those that it must not have */
    int64_t limit;
};

/* `query` maps the query parameters of GET /v1/sessions to their text. Clear the filter afterwards,
 * also after a failure. */
bool session_filter_read(struct session_filter *filter, const json_t *query, struct error *err);
/* For the record of a running session, which has no hosts, refusals or words yet. Ignores `before`.
 */
bool session_filter_matches(const struct session_filter *filter, const json_t *record);
void session_filter_clear(struct session_filter *filter);
