/* Legal holds, erasure on request, and erasure once a session's retention period has passed. The
 * session store decides between a hold and an erasure, so that neither can slip past the other.
 * Each act needs a `reason`, which goes into the audit log. Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/server/records/records.h"

/* Keeps its arguments. */
struct retention *retention_new(uv_loop_t *loop, const struct data_folder *data,
                                struct audit_log *audit, struct session_store *store,
                                struct records *records);
/* After recovery. Erases what has passed its time, at once and then each hour. */
void retention_start(struct retention *retention);

/* The result of both is {id, holds, hold}. `hold` is the one that was set, or else the newest.
 * Without a `hold_id`, a key lifts its own hold, if it has just one. */
void retention_hold(struct retention *retention, struct principal *principal, const char *id,
                    const char *reason, result_fn *on_done, void *user);
void retention_unhold(struct retention *retention, struct principal *principal, const char *id,
                      const char *hold_id, const char *reason, result_fn *on_done, void *user);
/* The result is {id, erased: {reason, key, time}}. A refusal goes into the audit log too. */
void retention_erase(struct retention *retention, struct principal *principal, const char *id,
                     const char *reason, result_fn *on_done, void *user);
