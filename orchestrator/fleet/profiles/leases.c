#include "orchestrator/fleet/profiles/leases.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/fleet/config/config_sync.h"
#include "orchestrator/fleet/profiles/lease_slot.h"
#include "orchestrator/server/sessions/profiles.h"

#define MARKERS "leases"
#define REQUEST_THREADS 8
#define TRANSFER_THREADS 4
#define SWEEP_MS 3600000
#define CACHE_SECONDS 86400

struct profile_place leases_place(const struct leases *leases, const struct profile_folder *store) {
    return (struct profile_place){leases->fleet, *store,
                                  config_sync_generation(leases->fleet, store->identity)};
}

struct purges *leases_purges(const struct leases *leases) {
    return leases->purges;
}

void leases_run(struct leases *leases, bool (*work)(void *user, struct error *err),
                void (*done)(void *user, const struct error *failure), void *user) {
    workers_run(leases->requests, work, done, user);
}

static bool is_for(const struct slot *slot, const struct profile_folder *store) {
    return text_equals(slot->holding.place.store.identity, store->identity) &&
           text_equals(slot->holding.place.store.context, store->context);
}

static struct slot *find(const struct leases *leases, const struct profile_folder *store) {
    struct slot *slot;
    LIST_FOREACH (slot, &leases->slots, link)
        if (is_for(slot, store))
            break;
    return slot;
}

static struct profile_lease no_holding(const struct leases *leases,
                                       const struct profile_folder *store) {
    return (struct profile_lease){.place = leases_place(leases, store),
                                  .purges = leases->purges,
                                  .markers_fd = leases->markers_fd};
}

static struct slot *find_or_add(struct leases *leases, const struct profile_folder *store) {
    struct profile_lease holding = no_holding(leases, store);
    return find(leases, store) ?: slot_new(leases, &holding);
}

struct claim *leases_claim(struct leases *leases, const struct profile_folder *store,
                           struct profile_wish wish,
                           void (*on_ready)(void *user, const struct error *failure), void *user) {
    struct slot *slot = find_or_add(leases, store);
    struct claim *claim = memory_new(sizeof *claim);
    *claim = (struct claim){.slot = slot,
                            .wish = wish,
                            .generation = config_sync_generation(leases->fleet, store->identity),
                            .asked_steady_ms = clock_steady_ms(),
                            .after_job = slot->jobs,
                            .on_event = on_ready,
                            .user = user};
    TAILQ_INSERT_TAIL(&slot->claims, claim, link);
    slot_wake(slot);
    return claim;
}

bool leases_cover(const struct claim *claim, const struct profile_folder *store, bool writes) {
    return claim && is_for(claim->slot, store) && claim->wish.writes == writes &&
           claim->epoch == claim->slot->epoch && !slot_is_outdated(claim->slot);
}

struct claim *leases_claim_held(struct leases *leases, const struct profile_folder *store) {
    const struct slot *slot = find(leases, store);
    if (!slot || !*slot->token || slot_is_outdated(slot))
        return NULL;
    struct claim *claim =
        leases_claim(leases, store, (struct profile_wish){true, true, HEAD_LATEST}, NULL, NULL);
    claim->stage = CLAIM_READY;
    return claim;
}

void leases_drop(struct claim *claim) {
    if (!claim)
        return;
    TAILQ_REMOVE(&claim->slot->claims, claim, link);
    slot_wake(claim->slot);
    free(claim);
}

void leases_send(struct claim *claim, const char *last_of,
                 void (*on_sent)(void *user, const struct error *failure), void *user) {
    struct slot *slot = claim->slot;
    claim->stage = CLAIM_SENDING;
    claim->made = ++slot->made;
    claim->due_steady_ms = clock_steady_ms() + LEASES_SEND_MS;
    claim->on_event = on_sent;
    claim->user = user;
    if (last_of)
        TEXT_SET(slot->finished, last_of);
    slot_wake(slot);
}

void leases_erase(struct claim *claim, void (*on_done)(void *user, const struct error *failure),
                  void *user) {
    claim->on_event = on_done;
    claim->user = user;
    slot_erase(claim->slot, claim);
}

bool leases_lost(const struct profile_folder *store, struct error *err) {
    return error_set(err, ERR_CONFLICT,
                     "this node was taken for gone, and lost the lease on the profile %s/%s, so "
                     "these changes are dropped; make them again in a new session",
                     store->identity, store->context);
}

void leases_note_closing(struct leases *leases, const struct profile_folder *store) {
    struct slot *slot = find(leases, store);
    if (slot)
        slot_wake(slot);
}

size_t leases_unsent(const struct leases *leases) {
    size_t unsent = purges_pending(leases->purges) + leases->removals;
    const struct slot *slot;
    LIST_FOREACH (slot, &leases->slots, link)
        unsent += slot_has_unsent(slot);
    return unsent;
}

struct sweep {
    struct leases *leases;
    char deleted[TEXT_NAME_SIZE]; /* an identity; "" to look for old copies */
    int64_t generation;
    json_t *found; /* IDENTITY/CONTEXT */
};

static bool note_if_due(void *user, const struct file_entry *entry, struct error *err) {
    (void)err;
    const struct sweep *sweep = user;
    struct span rest = span_of(entry->path);
    bool is_deleted = span_equals(span_cut(&rest, '/'), sweep->deleted);
    if (rest.len && (is_deleted || entry->stat.st_mtime < clock_wall_ms() / 1000 - CACHE_SECONDS))
        json_array_append_new(sweep->found, json_string(entry->path));
    return true;
}

static bool find_due(void *user, struct error *err) {
    const struct sweep *sweep = user;
    if (*sweep->deleted)
        purges_order_generations(sweep->leases->purges, sweep->deleted, sweep->generation);
    return file_walk(sweep->leases->fleet->server->data.profiles_fd, 2, note_if_due, user, err);
}

/* A profile that has a slot is in use, and sees for itself if it is outdated. */
static void evict(void *user, const struct error *failure) {
    AUTO_FREE struct sweep *sweep = user;
    struct leases *leases = sweep->leases;
    size_t index;
    json_t *path;
    if (failure)
        log_error("%s", failure->message);
    json_array_foreach (sweep->found, index, path) {
        AUTO_FREE char *identity = memory_text(json_string_value(path));
        char *context = identity + strcspn(identity, "/");
        *context++ = '\0';
        struct profile_folder store = profiles_store(leases->fleet->server, identity, context);
        if (!find(leases, &store))
            find_or_add(leases, &store)->evict = true;
    }
    json_decref(sweep->found);
    leases->removals -= *sweep->deleted != '\0';
}

void leases_forget(struct leases *leases, const char *identity) {
    struct sweep *sweep = memory_new(sizeof *sweep);
    *sweep =
        (struct sweep){leases, "", config_sync_generation(leases->fleet, identity), json_array()};
    TEXT_SET(sweep->deleted, identity);
    leases->removals++;
    /* The node's note that it has seen the deletion follows in the same line of work. */
    serial_run(leases->fleet->server->profile_work, find_due, evict, sweep);
    struct slot *slot;
    LIST_FOREACH (slot, &leases->slots, link)
        slot_wake(slot);
}

/* This also ends the copy of a context that was deleted through another node. */
static void sweep_cache(void *user) {
    struct leases *leases = user;
    struct sweep *sweep = memory_new(sizeof *sweep);
    *sweep = (struct sweep){.leases = leases, .found = json_array()};
    timer_start(leases->sweep, SWEEP_MS);
    leases_run(leases, find_due, evict, sweep);
}

static bool take_up(void *user, const struct file_entry *entry, struct error *err) {
    struct leases *leases = user;
    struct profile_folder store = profiles_store(leases->fleet->server, "", "");
    struct profile_lease holding = no_holding(leases, &store);
    if (entry->name[0] == '.' || !text_ends(entry->name, ".json")) /* a draft */
        return true;
    return profile_lease_load(&holding, entry->name, err) && slot_new(leases, &holding);
}

bool leases_start(struct fleet *fleet, struct error *err) {
    uv_loop_t *loop = fleet->server->loop;
    struct leases *leases = fleet->leases = memory_new(sizeof *leases);
    *leases = (struct leases){.fleet = fleet,
                              .requests = workers_new(loop, REQUEST_THREADS),
                              .transfers = workers_new(loop, TRANSFER_THREADS),
                              .sweep = timer_new(loop, sweep_cache, leases),
                              .purges = purges_new(fleet, err)};
    timer_start(leases->sweep, 0);
    leases->markers_fd =
        leases->purges ? file_make_folder(fleet->server->data.fd, MARKERS, err) : -1;
    return leases->markers_fd >= 0 && file_walk(leases->markers_fd, 1, take_up, leases, err);
}
