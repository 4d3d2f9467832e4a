/* Finds sessions in the catalog, newest first, among those that a key may see. */
#pragma once
#include "orchestrator/server/server.h"

#define SEARCH_DEFAULT_LIMIT 100
#define SEARCH_MAX_LIMIT 1000

/* `filter` maps the query parameters of GET /v1/sessions to their text. Each row has "record". */
bool search_sessions(struct server *server, const json_t *key, const json_t *filter,
                     catalog_done_fn *on_done, void *user, struct error *err);
