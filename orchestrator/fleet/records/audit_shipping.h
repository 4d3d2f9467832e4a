/* Copies the audit log to the bucket as it grows; see audit_segment.h. A block's parts are replaced
 * by one whole segment when the block is full. Segments may overlap. Thread: the event loop. */
#pragma once
#include "base/os/workers.h"
#include "orchestrator/data/audit_log.h"
#include "orchestrator/fleet/records/session_index.h"

/* Keeps its arguments, and removes replaced parts on `tidying`. Blocks. */
struct audit_shipping *audit_shipping_open(struct node *node, struct session_index *index,
                                           const struct audit_log *audit, struct workers *tidying,
                                           struct error *err);
void audit_shipping_hurry(struct audit_shipping *shipping); /* from now on; the node is stopping */
bool audit_shipping_is_behind(const struct audit_shipping *shipping);
