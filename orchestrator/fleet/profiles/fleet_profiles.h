/* The profiles of a fleet. The bucket has the truth (profile_head.h), and the node's folder is a
 * cache of it. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/config/config_sync.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/store/profile_store.h"

/* Finds the leases that the node had before a restart, and blocks on the disk for that. It uses
 * `peers` and `config` only once the loop runs, and then frees the leases that no session has
 * asked for. Keeps its arguments, and lasts as long as the process.
 *
 * erase_identity records its purge in a job on `disk_work`. The node's record that it has seen the
 * deletion must follow on the same queue, so that a crash between the two loses no purge. */
struct profile_store *fleet_profiles_open(const struct node *node, struct peers *peers,
                                          const struct config_store *config,
                                          struct serial *disk_work, struct error *err);

/* The versions, freed leases and purges that have yet to reach the bucket. */
size_t fleet_profiles_count_unsent(const struct profile_store *store);
