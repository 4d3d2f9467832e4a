/* Makes a catalog agree with the files and the audit log beside it, for the commands that rebuild
 * and back up a data folder. Blocks. */
#pragma once
#include "orchestrator/data/audit_replay.h"
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/data/data_folder.h"

/* Writes a new catalog as the one file `name` in the data folder. Adds to the array `unreadable`
 * the folders in sessions/ that it left out. */
bool catalog_restore_rebuild(const struct data_folder *data, const char *name,
                             const struct audit_replay *history, json_t *unreadable,
                             struct error *err);
/* For the backup at `path`, which is open as `folder`. Running sessions leave its catalog, and the
 * sessions that were sealed after the catalog was copied enter it. */
bool catalog_restore_align(const char *path, int folder, const struct audit_replay *history,
                           struct error *err);
