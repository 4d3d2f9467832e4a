/* A person's verdict on a sealed session: it was fine, or it was an incident. Only a flagged
 * session that was fine becomes part of its identity's history. Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/server/records/records.h"
#include "orchestrator/server/sessions/baselines.h"

extern const char *const review_verdicts[]; /* ends with NULL */

/* Keeps its arguments. */
struct reviews *reviews_new(uv_loop_t *loop, struct audit_log *audit, struct session_store *store,
                            struct records *records, struct baselines *baselines);

/* `note` may be NULL. The result is {id, review}. */
void reviews_set(struct reviews *reviews, struct principal *principal, const char *id,
                 const char *verdict, const char *note, result_fn *on_done, void *user);
