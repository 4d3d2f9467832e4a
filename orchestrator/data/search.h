/* Finds sessions in the catalog, newest first, among those that a key may see. */
#pragma once
#include "orchestrator/server/evidence/late_timestamps.h"

#define SEARCH_DEFAULT_LIMIT 100
#define SEARCH_MAX_LIMIT 1000

/* The column "record": a session with its holds, its erasure, and whether it lacks a timestamp. */
#define SEARCH_RECORD                                                                  \
    "json_set(record_json, '$.hold', json(hold_json), '$.erased', json(erasure_json)," \
    " '$.timestampMissing', json(iif(" LATE_TIMESTAMPS_MISSING                         \
    ", 'true', 'false'))) AS record_json"

/* Makes a session findable by its userMetadata, and with `sealed` (session.json) by hosts and
 * refusals. */
void search_index(struct server *server, const json_t *record, const json_t *sealed);

/* `given` maps the query parameters of GET /v1/sessions to their text. Each row has "record". */
bool search_sessions(struct server *server, const json_t *key, const json_t *given,
                     catalog_done_fn *on_done, void *user, struct error *err);

/* The same filters but `before`, for the records of running sessions. */
struct search_filter {
    json_t *fields, *facts;
    int64_t limit;
};

/* `given` has passed search_sessions. */
void search_filter_init(struct search_filter *filter, const json_t *given);
bool search_filter_matches(const struct search_filter *filter, const json_t *record);
void search_filter_clear(struct search_filter *filter);
