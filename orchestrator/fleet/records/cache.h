/* Gets the folders of sealed sessions into sessions/ for a request, and keeps them there until it
 * is answered. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"
#include "orchestrator/server/api/rest/api_sessions.h"

struct cache *cache_new(struct fleet *fleet);
void cache_trim(struct fleet *fleet); /* soon, to fleet.cacheMb */

/* For a handler that needs the session's folder. False if it may go on at once, as always without
 * a fleet. Else the request is answered here, or `handler` is run again when the folder has come.
 */
bool cache_defers(struct request *request, const json_t *record, session_handler *handler);
/* The same for an array of the ids of sealed sessions, which `handler` then gets as its record. */
bool cache_defers_all(struct request *request, const json_t *ids, session_handler *handler);
