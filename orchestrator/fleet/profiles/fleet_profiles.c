#include "orchestrator/fleet/profiles/fleet_profiles.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/fleet/profiles/bucket_contexts.h"
#include "orchestrator/fleet/profiles/leases.h"

#define MARKERS "leases"
#define REQUEST_THREADS 8
#define TRANSFER_THREADS 4
#define SWEEP_MS 3600000
#define CACHE_SECONDS 86400

struct fleet_profiles {
    struct profile_store store;
    struct slots slots;
    struct timer *sweep;
    size_t removals; /* deleted identities whose purge is not on the disk yet */
};

static struct slots *slots_of(struct profile_store *store) {
    return &((struct fleet_profiles *)store)->slots;
}

static struct profile_lease *acquire(struct profile_store *store,
                                     const struct profile_folder *folder,
                                     struct profile_access access, done_fn *on_ready, void *user) {
    return leases_acquire(slots_of(store), folder, access, on_ready, user);
}

static struct profile_lease *hold(struct profile_store *store, const struct profile_folder *folder,
                                  const struct profile_writer *writer) {
    return leases_hold(slots_of(store), folder, writer);
}

/* A request to the bucket that needs no lease. It has `read` and `on_result`, or else `on_done`. */
struct job {
    struct profile_place place;
    json_t *(*read)(const struct profile_place *place, struct error *err);
    json_t *value; /* what was read, or the description of the context to create */
    result_fn *on_result;
    done_fn *on_done;
    void *user;
};

static bool run_job(void *user, struct error *err) {
    struct job *job = user;
    if (!job->read)
        return bucket_contexts_create(&job->place, job->value, err);
    job->value = job->read(&job->place, err);
    return job->value != NULL;
}

static void on_job_done(void *user, const struct error *failure) {
    AUTO_FREE struct job *job = user;
    if (job->read)
        job->on_result(job->user, job->value, failure);
    else
        job->on_done(job->user, failure);
    json_decref(job->value);
}

static void start_job(struct profile_store *store, const struct profile_folder *folder,
                      struct job wanted) {
    struct job *job = memory_new(sizeof *job);
    *job = wanted;
    job->place = slots_place(slots_of(store), folder);
    workers_run(slots_of(store)->requests, run_job, on_job_done, job);
}

static json_t *read_versions(const struct profile_place *place, struct error *err) {
    AUTO_DOCUMENT struct signed_document head = {0};
    return head_read(place, &head, err) ? head_notes(head.content) : NULL;
}

static void list(struct profile_store *store, const struct profile_folder *folder,
                 result_fn *on_result, void *user) {
    start_job(store, folder,
              (struct job){.read = read_versions, .on_result = on_result, .user = user});
}

static void describe(struct profile_store *store, const struct profile_folder *folder,
                     result_fn *on_result, void *user) {
    start_job(store, folder,
              (struct job){.read = bucket_contexts_describe, .on_result = on_result, .user = user});
}

static void create(struct profile_store *store, const struct profile_folder *folder,
                   const json_t *description, done_fn *on_done, void *user) {
    start_job(store, folder,
              (struct job){.value = json_deep_copy(description), .on_done = on_done, .user = user});
}

/* The offers go after their context, because no reader adds to them once that is gone. */
struct erasure {
    struct slots *slots;
    struct profile_place offers;
    struct profile_lease *lease; /* on the offers */
    done_fn *on_done;
    void *user;
};

static void finish_erasure(struct erasure *erasure, const struct error *failure) {
    erasure->on_done(erasure->user, failure);
    free(erasure);
}

static void on_offers_erased(void *user, const struct error *failure) {
    struct erasure *erasure = user;
    if (!failure || failure->kind == ERR_NOT_FOUND) {
        finish_erasure(erasure, NULL);
        return;
    }
    struct error err;
    error_set(&err, failure->kind, "the context is deleted, but not %s; delete that too: %s",
              erasure->offers.folder.context, failure->message);
    finish_erasure(erasure, &err);
}

static void on_offers_leased(void *user, const struct error *failure) {
    struct erasure *erasure = user;
    if (!failure) {
        claim_erase(erasure->lease, on_offers_erased, erasure);
        return;
    }
    claim_release(erasure->lease);
    on_offers_erased(erasure, failure);
}

static bool find_offers(void *user, struct error *err) {
    return bucket_contexts_check_begun(&((struct erasure *)user)->offers, err);
}

static void on_offers_found(void *user, const struct error *failure) {
    struct erasure *erasure = user;
    if (failure)
        on_offers_erased(erasure, failure);
    else
        erasure->lease = leases_acquire(erasure->slots, &erasure->offers.folder, PROFILE_TO_ERASE,
                                        on_offers_leased, erasure);
}

static void on_context_erased(void *user, const struct error *failure) {
    struct erasure *erasure = user;
    if (failure)
        finish_erasure(erasure, failure);
    else
        workers_run(erasure->slots->requests, find_offers, on_offers_found, erasure);
}

static void erase(struct profile_lease *lease, done_fn *on_done, void *user) {
    struct slots *slots = slots_of(lease->store);
    struct profile_folder offers = profile_offers_of(&lease->folder);
    struct erasure *erasure = memory_new(sizeof *erasure);
    *erasure =
        (struct erasure){slots, slots_place(slots, &offers), .on_done = on_done, .user = user};
    claim_erase(lease, on_context_erased, erasure);
}

/* A search of the cache for copies that are old, or that belong to a deleted identity. */
struct sweep {
    struct fleet_profiles *fleet;
    struct profile_place deleted; /* its identity is "" if there is none */
    json_t *found;                /* paths of the form IDENTITY/CONTEXT */
    done_fn *on_done;             /* for a deleted identity */
    void *user;
};

static bool add_if_due(void *user, const struct file_entry *entry, struct error *err) {
    (void)err;
    const struct sweep *sweep = user;
    struct span context = span_of(entry->path);
    bool is_deleted = span_equals(span_cut(&context, '/'), sweep->deleted.folder.identity);
    bool is_old = entry->stat.st_mtime < clock_wall_ms() / 1000 - CACHE_SECONDS;
    if (context.len && (is_deleted || is_old))
        json_array_append_new(sweep->found, json_string(entry->path));
    return true;
}

static bool run_sweep(void *user, struct error *err) {
    const struct sweep *sweep = user;
    const struct profile_place *deleted = &sweep->deleted;
    if (sweep->on_done)
        purges_order_generations(deleted->purges, deleted->folder.identity, deleted->generation);
    return file_walk(sweep->fleet->store.root.root_fd, 2, add_if_due, user, err);
}

static void on_swept(void *user, const struct error *failure) {
    AUTO_FREE struct sweep *sweep = user;
    struct fleet_profiles *fleet = sweep->fleet;
    size_t index;
    json_t *path;
    json_array_foreach (sweep->found, index, path) {
        AUTO_FREE char *identity = memory_text(json_string_value(path));
        char *context = identity + strcspn(identity, "/");
        *context++ = '\0';
        struct profile_folder folder = profile_store_folder(&fleet->store, identity, context);
        leases_evict(&fleet->slots, &folder);
    }
    json_decref(sweep->found);
    if (sweep->on_done) {
        fleet->removals--;
        sweep->on_done(sweep->user, failure);
    } else if (failure) {
        log_error("%s", failure->message);
    }
}

/* Purges the identity's earlier generations. The present one is safe, should the name be in use. */
static void erase_identity(struct profile_store *store, const char *identity, done_fn *on_done,
                           void *user) {
    struct fleet_profiles *fleet = (struct fleet_profiles *)store;
    struct profile_folder folder = profile_store_folder(store, identity, "");
    struct sweep *sweep = memory_new(sizeof *sweep);
    *sweep =
        (struct sweep){fleet, slots_place(&fleet->slots, &folder), json_array(), on_done, user};
    fleet->removals++;
    serial_run(store->disk_work, run_sweep, on_swept, sweep);
    leases_wake(&fleet->slots);
}

/* This also removes the copy of a context that was deleted through another node. */
static void on_sweep_due(void *user) {
    struct fleet_profiles *fleet = user;
    struct sweep *sweep = memory_new(sizeof *sweep);
    *sweep = (struct sweep){fleet, .found = json_array()};
    timer_start(fleet->sweep, SWEEP_MS);
    workers_run(fleet->slots.requests, run_sweep, on_swept, sweep);
}

size_t fleet_profiles_count_unsent(const struct profile_store *store) {
    const struct fleet_profiles *fleet = (const struct fleet_profiles *)store;
    return leases_count_unsent(&fleet->slots) + purges_pending(fleet->slots.purges) +
           fleet->removals;
}

static bool restore_lease(void *user, const struct file_entry *entry, struct error *err) {
    struct fleet_profiles *fleet = user;
    struct slots *slots = &fleet->slots;
    if (entry->name[0] == '.' || !text_ends(entry->name, ".json")) /* a draft */
        return true;
    struct bucket_lease lease = {{slots->node, slots->purges, fleet->store.root, 0},
                                 .markers_fd = slots->markers_fd};
    if (!bucket_lease_load(&lease, entry->name, err))
        return false;
    leases_restore(slots, &lease);
    return true;
}

struct profile_store *fleet_profiles_open(const struct node *node, struct peers *peers,
                                          const struct config_store *config,
                                          struct serial *disk_work, struct error *err) {
    static const struct profile_store_ops ops = {
        .acquire = acquire,
        .is_current = leases_is_current,
        .commit = leases_commit,
        .release = claim_release,
        .hold = hold,
        .mark_closing = leases_mark_closing,
        .begin_save = leases_begin_save,
        .list = list,
        .describe = describe,
        .create = create,
        .erase = erase,
        .erase_identity = erase_identity,
    };
    int markers_fd = file_make_folder(node->data->fd, MARKERS, err);
    struct purges *purges = markers_fd < 0 ? NULL : purges_new(node, err);
    if (!purges)
        return NULL;
    struct fleet_profiles *fleet = memory_new(sizeof *fleet);
    *fleet = (struct fleet_profiles){
        .store = {&ops,
                  {node->data->profiles_fd, node->data->storage_key, .is_cache = true},
                  disk_work},
        .slots = {&fleet->store, node, peers, config, workers_new(node->loop, REQUEST_THREADS),
                  workers_new(node->loop, TRANSFER_THREADS), purges, .markers_fd = markers_fd},
        .sweep = timer_new(node->loop, on_sweep_due, fleet)};
    timer_start(fleet->sweep, 0);
    return file_walk(markers_fd, 1, restore_lease, fleet, err) ? &fleet->store : NULL;
}
