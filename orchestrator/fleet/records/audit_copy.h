/* Puts a node's audit log together from its segments in the bucket. Thread: the event loop. */
#pragma once
#include "base/os/callback.h"
#include "base/os/workers.h"
#include "orchestrator/data/disk.h"
#include "orchestrator/fleet/nodes/node.h"

/* As the op open_audit in store/session_store.h. */
void audit_copy_fetch(const struct node *node, const struct disk *disk, struct workers *workers,
                      const char *name, const char *instance, result_fn *on_fetched, void *user);
