/* Shows as lost the sessions whose node has gone before it uploaded them, and takes that back if
 * the node returns. Each node judges for itself, and leaves the session's document as it is.
 * Thread: the event loop. */
#pragma once
#include "base/os/workers.h"
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/fleet/records/session_index.h"

/* Keeps its arguments. */
struct lost_sessions *lost_sessions_new(struct session_index *index, struct catalog *catalog,
                                        struct peers *peers, struct workers *workers);
/* Whether this node looks after the session of a row {own, node, instance}. It does so if the
 * session ran here, or if its node is gone. */
bool lost_sessions_is_ours(struct peers *peers, const json_t *row);
