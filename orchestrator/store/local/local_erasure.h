/* Erases sessions from the data folder. An erasure is first marked in the catalog, then written to
 * the audit log, and then carried out. The marking is one statement that also looks for a hold, so
 * neither can slip past the other. Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/store/session_store.h"

/* As the ops `erase` and `expire`. */
void local_erasure_begin(struct session_store *store, struct audit_log *audit, const char *id,
                         const json_t *why, done_fn *on_done, void *user);
void local_erasure_sweep(struct session_store *store, struct audit_log *audit, const json_t *why);
