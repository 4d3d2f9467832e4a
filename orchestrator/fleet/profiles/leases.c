#include "orchestrator/fleet/profiles/leases.h"

#include "base/clock.h"
#include "base/memory.h"

#define SEND_LIMIT_MS 4000

static struct slot *find(const struct slots *slots, const struct profile_folder *folder) {
    struct slot *slot;
    LIST_FOREACH (slot, &slots->list, link)
        if (profile_is_same(&slot->lease.place.folder, folder))
            break;
    return slot;
}

static struct slot *find_or_add(struct slots *slots, const struct profile_folder *folder) {
    struct bucket_lease none = {slots_place(slots, folder), .markers_fd = slots->markers_fd};
    return find(slots, folder) ?: slot_new(slots, &none);
}

void leases_restore(struct slots *slots, const struct bucket_lease *lease) {
    slot_new(slots, lease)->commits = 1; /* versions may be waiting under the marker */
}

/* A profile that has a slot is in use, and that slot finds out for itself if it is outdated. */
void leases_evict(struct slots *slots, const struct profile_folder *folder) {
    if (!find(slots, folder))
        find_or_add(slots, folder)->must_evict = true;
}

void leases_wake(struct slots *slots) {
    struct slot *slot;
    LIST_FOREACH (slot, &slots->list, link)
        slot_wake(slot);
}

size_t leases_count_unsent(const struct slots *slots) {
    size_t unsent = 0;
    const struct slot *slot;
    LIST_FOREACH (slot, &slots->list, link)
        unsent += slot_owes_bucket(slot);
    return unsent;
}

static struct claim *claim_new(struct slot *slot, struct profile_access access,
                               enum claim_stage stage) {
    struct claim *claim = memory_new(sizeof *claim);
    *claim =
        (struct claim){.lease = {slot->slots->store, slot->lease.place.folder, access},
                       .slot = slot,
                       .stage = stage,
                       .generation = slots_place(slot->slots, &slot->lease.place.folder).generation,
                       .asked_steady_ms = clock_steady_ms(),
                       .after_job = slot->jobs};
    TAILQ_INSERT_TAIL(&slot->claims, claim, link);
    slot_wake(slot);
    return claim;
}

struct profile_lease *leases_acquire(struct slots *slots, const struct profile_folder *folder,
                                     struct profile_access access, done_fn *on_ready, void *user) {
    struct claim *claim = claim_new(find_or_add(slots, folder), access, CLAIM_WAITING);
    claim->on_done = on_ready;
    claim->user = user;
    return &claim->lease;
}

struct profile_lease *leases_hold(struct slots *slots, const struct profile_folder *folder,
                                  const struct profile_writer *writer) {
    struct claim *claim =
        claim_new(find_or_add(slots, folder), (struct profile_access){.writes = true}, CLAIM_HELD);
    claim->writer = *writer;
    return &claim->lease;
}

bool leases_is_current(const struct profile_lease *lease, const struct profile_folder *folder,
                       bool writes) {
    const struct claim *claim = (const struct claim *)lease;
    if (!lease || !profile_is_same(&lease->folder, folder) || lease->access.writes != writes)
        return false;
    return claim->epoch == claim->slot->epoch && !slot_is_outdated(claim->slot);
}

void leases_mark_closing(struct profile_lease *held) {
    struct claim *claim = (struct claim *)held;
    claim->writer.is_closing = true;
    slot_wake(claim->slot);
}

struct profile_lease *leases_begin_save(struct profile_lease *held, struct error *err) {
    struct slot *slot = ((struct claim *)held)->slot;
    if (!slot_check_held(slot, err))
        return NULL;
    return &claim_new(slot, (struct profile_access){.writes = true, .pins = true}, CLAIM_READY)
                ->lease;
}

void leases_commit(struct profile_lease *lease, done_fn *on_done, void *user) {
    struct claim *claim = (struct claim *)lease;
    claim->stage = CLAIM_SENDING;
    claim->commit = ++claim->slot->commits;
    claim->due_steady_ms = clock_steady_ms() + SEND_LIMIT_MS;
    claim->on_done = on_done;
    claim->user = user;
    slot_wake(claim->slot);
}
