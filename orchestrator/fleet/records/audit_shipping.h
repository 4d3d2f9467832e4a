/* Copies the audit log to audit/NODE/INSTANCE/ as it grows. A segment holds the log's bytes as they
 * are, and is named BLOCK-KIND-FROM-TO-MAC.jsonl. The segments of the kind "part" are replaced by
 * one "whole" when their block is full. Segments may overlap. Thread: the event loop. */
#pragma once
#include "base/os/workers.h"
#include "orchestrator/data/audit_log.h"
#include "orchestrator/fleet/records/session_index.h"

#define AUDIT_BLOCK_BYTES ((int64_t)256 << 10)

/* Keeps its arguments, and removes replaced parts on `tidying`. Blocks. */
struct audit_shipping *audit_shipping_open(struct node *node, struct session_index *index,
                                           const struct audit_log *audit, struct workers *tidying,
                                           struct error *err);
void audit_shipping_hurry(struct audit_shipping *shipping); /* from now on; the node is stopping */
bool audit_shipping_is_behind(const struct audit_shipping *shipping);

/* The key that these bytes of the log of `name` and `instance` must have. Its MAC binds them to
 * their place. The caller frees it. For any thread. */
char *audit_segment_key(const struct node *node, const char *name, const char *instance,
                        int64_t from, struct span content);
