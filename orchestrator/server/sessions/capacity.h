/* Whether this server has room for another session. Thread: the event loop. */
#pragma once
#include "orchestrator/data/disk.h"
#include "orchestrator/data/settings.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/sessions/registry.h"
#include "orchestrator/store/cluster.h"

struct capacity;

struct capacity *capacity_new(const struct settings *settings, struct registry *registry,
                              struct disk *disk, struct cluster *cluster,
                              const struct identities *identities);
void capacity_close(struct capacity *capacity); /* for good, because the server is stopping */
bool capacity_is_closed(const struct capacity *capacity);

/* Fails if the server is stopping, its disk is full, it cannot be sure of the keys and policies, or
 * it runs its limit of sessions. */
bool capacity_check(const struct capacity *capacity, struct error *err);
/* It runs its limit of sessions and is not closed, so waiting may help. */
bool capacity_is_full(const struct capacity *capacity);

/* Whether the answers of the next two calls would rest on counts of the other nodes that are too
 * old. The caller then waits for the cluster's refresh. */
bool capacity_needs_refresh(const struct capacity *capacity, const struct policy *policy);
bool capacity_check_identity(const struct capacity *capacity, const struct policy *policy,
                             struct error *err);
/* Refuses at a full node while another has room, so that nobody queues at the wrong one. */
bool capacity_check_best_node(const struct capacity *capacity, struct error *err);

/* What this node tells the others: a new {hasRoom, sessions: [{record, attention}]}. */
json_t *capacity_describe_node(const struct capacity *capacity);
