/* Catalog 3 kept only the newest hold of a session, and nothing of a missing timestamp. The audit
 * log has both, so the first start after an upgrade takes them from there. This is for the local
 * backend alone: a node's log has only the acts that came through that node. */
#pragma once
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/data/settings.h"

/* After the audit log has been opened. Blocks. */
bool catalog_migration_finish(struct catalog *catalog, const struct settings *settings,
                              struct error *err);
