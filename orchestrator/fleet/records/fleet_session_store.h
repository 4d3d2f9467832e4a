/* Every session of the fleet, on every node. A document in the bucket is the truth about a session
 * (session_document.h), and each node's catalog follows it. Thread: the event loop. */
#pragma once
#include "orchestrator/data/audit_log.h"
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/data/disk.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/store/session_store.h"

/* Keeps its arguments. Until the store is started, callers may only subscribe to it. */
struct session_store *fleet_session_store_new(struct node *node, struct peers *peers,
                                              struct catalog *catalog, struct audit_log *audit,
                                              struct disk *disk);
/* After peers_start, and before sessions are taken up again. Blocks. */
bool fleet_session_store_start(struct session_store *store, struct error *err);
/* The node is stopping: it hurries what it owes, and leaves other work to the other nodes. */
void fleet_session_store_begin_draining(struct session_store *store);
size_t fleet_session_store_count_unsent(const struct session_store *store);

/* Whether the session is uploaded or erased, so that any node can answer for it. This asks the
 * catalog alone, and so never waits for the bucket. */
void fleet_session_store_recall(struct session_store *store, const char *id,
                                void (*on_recalled)(void *user, bool is_stored), void *user);
