/* The sessions of a server that stands alone: rows in the catalog, and folders in sessions/. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/store/session_store.h"

/* After catalog_migration_finish. Keeps its arguments. `node` is this server's name. */
struct session_store *local_session_store_new(uv_loop_t *loop, const struct data_folder *data,
                                              struct catalog *catalog, struct audit_log *audit,
                                              const char *node);
