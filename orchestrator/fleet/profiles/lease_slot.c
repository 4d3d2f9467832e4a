#include "orchestrator/fleet/profiles/lease_slot.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/fleet/profiles/lease_rules.h"

#define FIRST_RETRY_MS 100
#define LAST_RETRY_MS 1000 /* other nodes wait for the lease once the bucket is back */
#define NEVER INT64_MAX

enum job_kind { READ_HEAD, PUSH, FETCH, TAKE, ERASE, ABANDON };

struct job {
    struct slot *slot;
    enum job_kind kind;
    struct claim *claim; /* the one that it is for; NULL if it is for all that wait */
    int64_t version;     /* to FETCH */
    json_t *wanted;      /* this and the rest are for a PUSH */
    int64_t commits;
    bool uploads, dropped;
};

static const struct profile_folder *folder_of(const struct slot *slot) {
    return &slot->lease.place.folder;
}

void slot_wake(struct slot *slot) {
    timer_start(slot->step, 0);
}

static bool has_lease(const struct slot *slot) {
    return *slot->token != '\0';
}

static bool has_unsent(const struct slot *slot) {
    return slot->commits > slot->commits_sent;
}

bool slot_is_outdated(const struct slot *slot) {
    return slot->lease.place.generation != slots_place(slot->slots, folder_of(slot)).generation;
}

static bool is_pinned(const struct slot *slot) {
    const struct claim *claim;
    TAILQ_FOREACH (claim, &slot->claims, link)
        if (claim->lease.access.pins && claim->stage == CLAIM_READY)
            return true;
    return false;
}

static const struct profile_writer *writer_of(const struct slot *slot) {
    const struct claim *claim;
    TAILQ_FOREACH (claim, &slot->claims, link)
        if (claim->stage == CLAIM_HELD)
            return &claim->writer;
    return NULL;
}

/* What the head's "lease" should be. NULL if nothing on this node needs it. */
static json_t *wanted_lease(const struct slot *slot) {
    const struct profile_writer *writer = writer_of(slot);
    if (writer) {
        json_t *wanted = bucket_lease_describe(&slot->lease, slot->token);
        json_object_update_new(wanted, json_pack("{ss ss sb}", "session", writer->session, "key",
                                                 writer->key, "closing", writer->is_closing));
        return wanted;
    }
    const struct claim *claim;
    TAILQ_FOREACH (claim, &slot->claims, link)
        if (claim->lease.access.writes &&
            (claim->stage == CLAIM_WAITING || claim->stage == CLAIM_READY))
            return bucket_lease_describe(&slot->lease, slot->token);
    return NULL;
}

/* A lease in this node's name that is not the slot's is a leftover, and does not count. */
static const json_t *foreign_lease(const struct slot *slot) {
    const json_t *lease = json_at(slot->lease.head.content, "lease");
    const char *instance = json_text_or(lease, "instance", "");
    if (!lease || text_equals(instance, slot->slots->node->instance))
        return NULL;
    return peers_is_gone(slot->slots->peers, json_text_or(lease, "node", ""), instance) ? NULL
                                                                                        : lease;
}

static void answer(struct claim *claim, const struct error *failure) {
    claim->stage = failure ? CLAIM_FAILED : CLAIM_READY;
    claim->epoch = claim->slot->epoch;
    claim->on_done(claim->user, failure);
}

static void release_and_answer(struct claim *claim, const struct error *failure) {
    struct claim released = *claim;
    claim_release(&claim->lease);
    released.on_done(released.user, failure);
}

/* Fails the claims that were waiting when the last job began. */
static void fail_waiting(struct slot *slot, const struct error *failure) {
    struct claim *claim = TAILQ_FIRST(&slot->claims);
    while (claim) {
        bool fails = claim->stage == CLAIM_WAITING && claim->after_job < slot->jobs;
        if (fails)
            answer(claim, failure); /* its holder may change the list */
        claim = fails ? TAILQ_FIRST(&slot->claims) : TAILQ_NEXT(claim, link);
    }
}

static bool run_job(void *user, struct error *err) {
    struct job *job = user;
    struct bucket_lease *lease = &job->slot->lease;
    switch (job->kind) {
    case READ_HEAD:
        return head_read(&lease->place, &lease->head, err);
    case PUSH:
        return bucket_lease_push(lease, job->wanted, job->uploads, &job->dropped, err);
    case FETCH:
        return head_fetch(&lease->place, lease->head.content, job->version, err);
    case TAKE:
        return bucket_lease_take(lease, err);
    case ERASE:
        return bucket_lease_erase(lease, err);
    default:
        return bucket_lease_abandon(lease, err);
    }
}

static void record_push(struct slot *slot, const struct job *job, const struct error *failure) {
    if (failure && !slot->retry_ms)
        log_error("the profile %s/%s waits for the bucket, and keeps its lease: %s",
                  folder_of(slot)->identity, folder_of(slot)->context, failure->message);
    if (!failure && !job->dropped)
        slot->commits_sent = job->commits;
    slot->retry_ms = failure ? 2 * slot->retry_ms + FIRST_RETRY_MS : 0;
    if (slot->retry_ms > LAST_RETRY_MS)
        slot->retry_ms = LAST_RETRY_MS;
    slot->retry_steady_ms = clock_steady_ms() + slot->retry_ms;
}

static void on_job_done(void *user, const struct error *failure) {
    AUTO_FREE struct job *job = user;
    struct slot *slot = job->slot;
    slot->is_busy = false;
    slot->epoch += !text_equals(slot->token, slot->lease.token);
    TEXT_SET(slot->token, slot->lease.token);
    if (job->kind != FETCH)
        slot->head_job = failure || job->kind == ABANDON ? 0 : slot->jobs;
    if (job->kind == PUSH)
        record_push(slot, job, failure);
    json_decref(job->wanted);
    slot_wake(slot);
    if (job->kind == ABANDON) {
        slot->lease.place = slots_place(slot->slots, folder_of(slot));
        if (failure)
            log_error("%s", failure->message);
    } else if (job->kind == ERASE) {
        release_and_answer(job->claim, failure);
    } else if (failure && job->claim) {
        answer(job->claim, failure);
    } else if (failure) {
        fail_waiting(slot, failure);
    }
}

static void start_job(struct slot *slot, struct job wanted) {
    struct job *job = memory_new(sizeof *job);
    *job = wanted;
    job->slot = slot;
    slot->is_busy = true;
    slot->jobs++;
    slot->epoch += job->kind == FETCH || job->kind == ERASE || job->kind == ABANDON;
    bool moves_files = job->uploads || job->kind == FETCH;
    workers_run(moves_files ? slot->slots->transfers : slot->slots->requests, run_job, on_job_done,
                job);
}

static bool check_claim(const struct claim *claim, const json_t *foreign, struct error *err) {
    const struct slot *slot = claim->slot;
    struct profile_access access = claim->lease.access;
    if (claim->generation != slot->lease.place.generation)
        return profile_refuse_deleted(folder_of(slot), err);
    /* A session that lost its lease must not come to write under a new one. */
    const struct profile_writer *writer = writer_of(slot);
    if (writer && access.writes && (!has_lease(slot) || access.pins))
        return profile_refuse_held(folder_of(slot), writer, err);
    return lease_check_access(folder_of(slot), slot->lease.head.content, foreign, access, err);
}

/* Under the lease, a folder that is ahead of the head has versions on their way. */
static bool is_cached(const struct slot *slot, int64_t version) {
    const json_t *head = slot->lease.head.content;
    int64_t latest = 0;
    struct error ignored;
    if (has_lease(slot) && profile_folder_latest(folder_of(slot), &latest, &ignored) &&
        latest > head_latest(head))
        return true;
    return head_is_cached(&slot->lease.place, head, version);
}

/* Answers the claim, or has it wait for another node, or starts the job that it needs next. False
 * if it must wait for another claim or an upload of this slot, whose end wakes the slot. */
static bool serve(struct slot *slot, struct claim *claim) {
    struct profile_access access = claim->lease.access;
    const json_t *foreign = foreign_lease(slot);
    int64_t waited_ms = clock_steady_ms() - claim->asked_steady_ms;
    struct error err;
    if (lease_is_worth_waiting(foreign, access, waited_ms)) {
        claim->after_job = slot->jobs;
        claim->due_steady_ms = clock_steady_ms() + lease_pause_ms(waited_ms);
        return true;
    }
    if (!check_claim(claim, foreign, &err)) {
        answer(claim, &err);
        return true;
    }
    bool must_fetch = !is_cached(slot, access.version);
    bool must_take = access.writes && !has_lease(slot);
    bool is_exclusive = access.version != PROFILE_LATEST; /* a rollback, or a deletion */
    if (is_pinned(slot) && (must_fetch || must_take || is_exclusive))
        return false;
    if (is_exclusive && has_lease(slot) && has_unsent(slot))
        return false;
    if (must_fetch)
        start_job(slot, (struct job){.kind = FETCH, .claim = claim, .version = access.version});
    else if (must_take)
        start_job(slot, (struct job){.kind = TAKE, .claim = claim});
    else
        answer(claim, NULL);
    return true;
}

static bool has_fresh_head(const struct claim *claim) {
    return claim->after_job < claim->slot->head_job;
}

static bool serve_one(struct slot *slot) {
    struct claim *claim;
    TAILQ_FOREACH (claim, &slot->claims, link)
        if (claim->stage == CLAIM_WAITING && has_fresh_head(claim) && serve(slot, claim))
            return true;
    return false;
}

static bool refuse_lost(const struct slot *slot, struct error *err) {
    return error_set(err, ERR_CONFLICT,
                     "this node was taken for gone, and lost the lease on the profile %s/%s, so "
                     "these changes are dropped; make them again in a new session",
                     folder_of(slot)->identity, folder_of(slot)->context);
}

static bool check_sent(const struct claim *claim, struct error *err) {
    const struct slot *slot = claim->slot;
    if (claim->commit <= slot->commits_sent)
        return true;
    if (!has_lease(slot))
        return refuse_lost(slot, err);
    return error_set(err, ERR_UNAVAILABLE,
                     "the new version of the profile %s/%s has not reached the bucket yet, and "
                     "this node goes on trying; the list of versions shows it once it has",
                     folder_of(slot)->identity, folder_of(slot)->context);
}

static bool answer_one_sender(struct slot *slot) {
    struct claim *claim;
    TAILQ_FOREACH (claim, &slot->claims, link) {
        struct error err;
        if (claim->stage != CLAIM_SENDING)
            continue;
        bool is_sent = check_sent(claim, &err);
        if (is_sent || !has_lease(slot) || clock_steady_ms() >= claim->due_steady_ms) {
            release_and_answer(claim, is_sent ? NULL : &err);
            return true;
        }
    }
    return false;
}

/* When the first CLAIM_SENDING claim needs its answer, or the first CLAIM_WAITING one a new head.
 */
static int64_t first_due(const struct slot *slot, enum claim_stage stage) {
    int64_t due = NEVER;
    const struct claim *claim;
    TAILQ_FOREACH (claim, &slot->claims, link) {
        bool counts = claim->stage == stage && (stage == CLAIM_SENDING || !has_fresh_head(claim));
        if (counts && claim->due_steady_ms < due)
            due = claim->due_steady_ms;
    }
    return due;
}

/* Reads the head, or under the lease writes it, which reads it too. Claims that ask while a job
 * runs share the next one, so a crowd of readers costs one GET. Returns when to try again. */
static int64_t sync_head(struct slot *slot) {
    int64_t due = first_due(slot, CLAIM_WAITING);
    json_auto_t *wanted = wanted_lease(slot);
    bool is_level = slot->head_job && !has_unsent(slot) &&
                    json_equal(wanted, json_at(slot->lease.head.content, "lease"));
    if (has_lease(slot) && !is_level && slot->retry_steady_ms < due)
        due = slot->retry_steady_ms;
    if (clock_steady_ms() < due)
        return due;
    if (has_lease(slot))
        start_job(slot, (struct job){.kind = PUSH,
                                     .wanted = take_json(&wanted),
                                     .uploads = has_unsent(slot),
                                     .commits = slot->commits});
    else
        start_job(slot, (struct job){.kind = READ_HEAD});
    return NEVER;
}

/* Starts the next job, if there is one. Returns when to try again if nothing wakes the slot. */
static int64_t advance(struct slot *slot) {
    if (slot->must_evict || slot_is_outdated(slot)) {
        if (is_pinned(slot))
            return NEVER;
        slot->must_evict = false;
        start_job(slot, (struct job){.kind = ABANDON});
    }
    while (!slot->is_busy && serve_one(slot))
        continue;
    return slot->is_busy ? NEVER : sync_head(slot);
}

static void on_step(void *user) {
    struct slot *slot = user;
    while (answer_one_sender(slot))
        continue;
    int64_t due = slot->is_busy ? NEVER : advance(slot);
    if (first_due(slot, CLAIM_SENDING) < due)
        due = first_due(slot, CLAIM_SENDING);
    if (due != NEVER) /* a callback above may have woken the slot, and that must stand */
        timer_ensure(slot->step, due - clock_steady_ms());
    if (slot->is_busy || slot->must_evict || has_lease(slot) || !TAILQ_EMPTY(&slot->claims))
        return;
    LIST_REMOVE(slot, link);
    timer_free(slot->step);
    signed_document_clear(&slot->lease.head);
    free(slot);
}

struct slot *slot_new(struct slots *slots, const struct bucket_lease *lease) {
    struct slot *slot = memory_new(sizeof *slot);
    *slot = (struct slot){
        .slots = slots, .lease = *lease, .step = timer_new(slots->node->loop, on_step, slot)};
    TEXT_SET(slot->token, lease->token);
    TAILQ_INIT(&slot->claims);
    LIST_INSERT_HEAD(&slots->list, slot, link);
    slot_wake(slot);
    return slot;
}

struct profile_place slots_place(const struct slots *slots, const struct profile_folder *folder) {
    return (struct profile_place){slots->node, slots->purges, *folder,
                                  config_sync_generation(slots->config, folder->identity)};
}

void claim_erase(struct profile_lease *lease, done_fn *on_done, void *user) {
    struct claim *claim = (struct claim *)lease;
    claim->on_done = on_done;
    claim->user = user;
    start_job(claim->slot, (struct job){.kind = ERASE, .claim = claim});
}

void claim_release(struct profile_lease *lease) {
    struct claim *claim = (struct claim *)lease;
    TAILQ_REMOVE(&claim->slot->claims, claim, link);
    slot_wake(claim->slot);
    free(claim);
}

/* A lease without a writer counts too, because the node has yet to free it. */
bool slot_owes_bucket(const struct slot *slot) {
    return has_lease(slot) && (has_unsent(slot) || !writer_of(slot));
}

bool slot_check_held(const struct slot *slot, struct error *err) {
    return (has_lease(slot) && !slot_is_outdated(slot)) || refuse_lost(slot, err);
}
