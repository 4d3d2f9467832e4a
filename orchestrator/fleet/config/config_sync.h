/* The config of a fleet, which every node reads each second from one document, settings.json. */
#pragma once
#include "base/os/loop.h"
#include "orchestrator/data/audit_log.h"
#include "orchestrator/fleet/nodes/node.h"
#include "orchestrator/store/config_store.h"

/* Founds the document or joins it, and copies the fleet's admin key to admin.key for the command
 * line. Keeps its arguments. Blocks.
 *
 * `disk_work` is the queue in which a deleted identity's profiles are removed. The node writes
 * down that it has seen a deletion only once the jobs that on_identity_deleted put there have run.
 */
struct config_store *config_sync_open(const struct node *node, struct audit_log *audit,
                                      struct serial *disk_work, struct error *err);

/* How often an identity of that name has been deleted. It has risen by on_identity_deleted. */
int64_t config_sync_generation(const struct config_store *store, const char *identity);
