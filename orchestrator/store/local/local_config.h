/* The config of a server that stands alone. Keys, identities and sign-outs are rows of the catalog,
 * and extensions are in extension_index.h. Changes are made one at a time. */
#pragma once
#include "base/os/loop.h"
#include "orchestrator/data/audit_log.h"
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/store/config_store.h"

/* After the catalog's migration. Also makes admin.key if it is missing, which replaces the admin
 * key before it. Keeps its arguments. Blocks.
 *
 * `disk_work` is the queue in which a deleted identity's profiles are removed. A deletion counts
 * as finished only once the jobs that on_identity_deleted put there have run. */
struct config_store *local_config_open(uv_loop_t *loop, const struct data_folder *data,
                                       struct catalog *catalog, struct audit_log *audit,
                                       struct serial *disk_work, struct error *err);
