/* Finds sessions that the catalog may not know yet. Another node's session that is not stored may
 * have changed at any moment, so its document is read from the bucket first. Thread: the loop. */
#pragma once
#include "base/os/workers.h"
#include "orchestrator/fleet/records/session_index.h"
#include "orchestrator/store/session_store.h"

/* As the op `find`. It fails only if nothing at all can be said of one of the sessions, or if the
 * caller asked for the latest and the bucket does not answer. */
void document_lookup_begin(struct session_store *store, struct session_index *index,
                           struct workers *workers, const json_t *ids, enum session_find effort,
                           result_fn *on_found, void *user);
