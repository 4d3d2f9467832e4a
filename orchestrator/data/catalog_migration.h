/* Catalog 3 kept only the newest hold of a session, and nothing of a missing timestamp. The audit
 * log has both, and they are taken from there once. Blocks; for start-up. */
#pragma once
#include "orchestrator/server/server.h"

bool catalog_migration_catalog(struct server *server, struct error *err);
