/* Objects that are to leave the bucket. Each order waits in the data folder's purges/, as
 * {"formatVersion": 1, "prefixes", "olderOnly"} or {"formatVersion": 1, "identity", "before"},
 * until it has been carried out. */
#pragma once
#include "orchestrator/fleet/nodes/node.h"

struct purges;
struct purges *purges_new(const struct node *node, struct error *err);

/* Takes `prefixes`, which mean what they do to bucket_purge. Nothing may be put below them again,
 * unless `older_only`. Blocks on the disk; for any thread. A failure is logged. */
void purges_order(struct purges *purges, json_t *prefixes, bool older_only);
/* The same for the identity's profiles of every generation before that one. */
void purges_order_generations(struct purges *purges, const char *identity, int64_t before);
size_t purges_pending(const struct purges *purges);
