/* Timestamps that the authority did not give in time for the seal. A bag never changes, so a late
 * timestamp is for the bag's tag manifest, and is signed on its own. The audit log and the session
 * store keep it, and an export puts it beside the bag. Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/data/settings.h"
#include "orchestrator/store/session_store.h"

/* Keeps its arguments. Without the setting timestampUrl it never does anything. */
struct late_timestamps *late_timestamps_new(uv_loop_t *loop, const struct settings *settings,
                                            const struct data_folder *data, struct audit_log *audit,
                                            struct session_store *store);
/* Once storage has started. Asks for each timestamp, one at a time, until none is missing. */
void late_timestamps_start(struct late_timestamps *late);
void late_timestamps_wake(struct late_timestamps *late); /* one more has gone missing */
void late_timestamps_stop(struct late_timestamps *late); /* when the server begins to stop */
