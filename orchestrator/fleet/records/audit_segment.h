/* A stretch of an audit log in the bucket: audit/NODE/INSTANCE/BLOCK-KIND-FROM-TO-MAC.enc. The MAC
 * binds the bytes to their place. KIND is "whole" for a full block, and otherwise "part". Earlier
 * releases stored the bytes in the clear, with the ending .jsonl. Blocks; for any thread. */
#pragma once
#include "orchestrator/fleet/nodes/node.h"

#define AUDIT_BLOCK_BYTES ((int64_t)256 << 10)
#define AUDIT_IMPORTED_NODE "local" /* the name of a single server, which no node may have */

struct audit_place {
    const char *node, *instance; /* whose log it is */
    int64_t from;                /* the offset in that log */
};

bool audit_segment_put(const struct node *self, struct audit_place place, struct span content,
                       struct error *err);
/* Fails with ERR_INVALID unless the fleet wrote that object for that place. */
bool audit_segment_get(const struct node *self, struct audit_place place, const char *key,
                       struct bytes *content, struct error *err);
/* What the keys of the parts of that place's block begin with. The caller frees it. */
char *audit_segment_parts_key(struct audit_place place);
/* An imported log has no heartbeat to say how long it is. A signed document {bytes, notUploaded}
 * under this key says so instead. The caller frees it. */
char *audit_segment_end_key(const char *instance);
