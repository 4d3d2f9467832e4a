/* store/cluster.h for a node of a fleet. */
#pragma once
#include "orchestrator/fleet/nodes/forwarding.h"

/* What the cluster needs to know of the node's storage. */
struct fleet_uploads {
    is_stored_fn *is_stored;
    size_t (*count_unsent)(void *source);
    void (*begin_draining)(void *source);
    void *source;
};

struct cluster *fleet_cluster_new(const struct node *self, struct peers *peers,
                                  struct fleet_uploads uploads);
