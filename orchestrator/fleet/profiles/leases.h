/* Finds the slot of a profile, and makes claims on it. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/profiles/lease_slot.h"

void leases_restore(struct slots *slots, const struct bucket_lease *lease); /* from its marker */
/* Removes the local copy of a profile, unless that is in use. */
void leases_evict(struct slots *slots, const struct profile_folder *folder);
/* Has each slot check whether its identity was deleted. */
void leases_wake(struct slots *slots);
size_t leases_count_unsent(const struct slots *slots);

/* These do what their namesakes in profile_store.h say. */
struct profile_lease *leases_acquire(struct slots *slots, const struct profile_folder *folder,
                                     struct profile_access access, done_fn *on_ready, void *user);
struct profile_lease *leases_hold(struct slots *slots, const struct profile_folder *folder,
                                  const struct profile_writer *writer);
bool leases_is_current(const struct profile_lease *lease, const struct profile_folder *folder,
                       bool writes);
void leases_mark_closing(struct profile_lease *held);
struct profile_lease *leases_begin_save(struct profile_lease *held, struct error *err);
void leases_commit(struct profile_lease *lease, done_fn *on_done, void *user);
