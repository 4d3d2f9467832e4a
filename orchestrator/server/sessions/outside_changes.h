/* Carries changes in the rest of the server to the active sessions. A full disk ends them all, a
 * revoked key or a deleted or paused identity ends its own, and a hold shows in the session's
 * record. Thread: the event loop. */
#pragma once
#include "orchestrator/data/disk.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/sessions/registry.h"
#include "orchestrator/store/session_store.h"

void outside_changes_follow(struct registry *registry, struct disk *disk, struct keys *keys,
                            struct identities *identities, struct session_store *store);
