/* Seals a session whose host has gone: a confined child makes the bag, the server signs its tag
 * manifest, and the folder moves from live/ to sessions/. Any step can be run again after a crash.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/data/disk.h"
#include "orchestrator/server/evidence/late_timestamps.h"

/* Keeps its arguments. */
struct sealer *sealer_new(uv_loop_t *loop, const struct settings *settings,
                          const struct data_folder *data, struct disk *disk,
                          struct audit_log *audit, struct session_store *store,
                          struct late_timestamps *late_timestamps);

/* `request` is seal_prepare's. The result is the content of the bag's data/session.json. */
void sealer_seal(struct sealer *sealer, const char *id, const json_t *request, result_fn *on_sealed,
                 void *user);
