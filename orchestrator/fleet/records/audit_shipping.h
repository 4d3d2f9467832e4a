/* Copies the audit log to audit/NODE/INSTANCE/ as it grows. A segment holds the log's bytes as they
 * are, and is named BLOCK-KIND-FROM-TO-MAC.jsonl. Those of the kind "part" are replaced by one
 * "whole" when their block is full. Segments may overlap. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"

#define AUDIT_BLOCK_BYTES ((int64_t)256 << 10)

bool audit_shipping_start(struct fleet *fleet, struct error *err); /* blocks */
bool audit_shipping_is_behind(const struct fleet *fleet);

/* The key that these bytes must have, which binds them to their place. Free it. For any thread. */
char *audit_segment_key(const struct fleet *fleet, const char *node, const char *instance,
                        int64_t from, struct span content);
