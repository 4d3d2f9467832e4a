/* Prepares the export of sealed sessions whose folders are in sessions/. Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/store/session_store.h"

/* Writes to the audit log that `key` exports the array `records`. The result is bundle_write's
 * request, which has a signed index if there are several sessions. That names `query`, which may be
 * NULL. */
void export_prepare(uv_loop_t *loop, const struct data_folder *data, struct audit_log *audit,
                    struct session_store *store, const char *key, const json_t *records,
                    const json_t *query, result_fn *on_prepared, void *user);
