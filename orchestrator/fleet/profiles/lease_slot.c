#include "orchestrator/fleet/profiles/lease_slot.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/server/sessions/profiles.h"
#include "profiles/context.h"

/* The news that a writer is closing takes a write and a read to get here. */
#define WRITER_GRACE_MS 1500
#define READER_GRACE_MS 300
#define NAMELESS_LIMIT_MS 10000 /* for a lease whose session is yet to be made, or an import's */
#define LOOK_MS 25
#define FIRST_RETRY_MS 100
#define LAST_RETRY_MS 1000 /* other nodes wait for the lease once the bucket is back */

enum job_kind { LOOK, PUSH, FETCH, TAKE, ERASE, ABANDON };

struct job {
    struct slot *slot;
    enum job_kind kind;
    struct claim *claim; /* for which it is done; NULL for all that wait */
    int64_t version, made;
    json_t *lease;
    bool upload, dropped;
};

static const struct profile_folder *store_of(const struct slot *slot) {
    return &slot->holding.place.store;
}

static const struct live *writer_of(const struct slot *slot) {
    const struct live *live = profiles_holder(slot->leases->fleet->server, store_of(slot)->identity,
                                              store_of(slot)->context);
    return live && !text_equals(live->host->id, slot->finished) ? live : NULL;
}

/* NULL if nothing here needs it. */
static json_t *wanted_lease(const struct slot *slot) {
    const struct live *writer = writer_of(slot);
    const struct claim *claim;
    TAILQ_FOREACH (claim, &slot->claims, link)
        if (claim->wish.writes && claim->stage <= CLAIM_READY)
            break;
    json_t *lease = writer || claim ? profile_lease_lease(&slot->holding, slot->token) : NULL;
    if (writer)
        json_object_update_new(lease, json_pack("{ss sO* sb}", "session", writer->host->id, "key",
                                                json_at(writer->record, "key"), "closing",
                                                writer->closing));
    return lease;
}

bool slot_has_unsent(const struct slot *slot) {
    return *slot->token && (slot->made > slot->sent || !writer_of(slot));
}

bool slot_is_outdated(const struct slot *slot) {
    return slot->holding.place.generation != leases_place(slot->leases, store_of(slot)).generation;
}

static bool is_pinned(const struct slot *slot) {
    const struct claim *claim;
    TAILQ_FOREACH (claim, &slot->claims, link)
        if (claim->wish.pins && claim->stage == CLAIM_READY)
            return true;
    return false;
}

static void answer(struct claim *claim, const struct error *failure) {
    claim->stage = failure ? CLAIM_FAILED : CLAIM_READY;
    claim->epoch = claim->slot->epoch;
    claim->on_event(claim->user, failure);
}

static void answer_and_drop(struct claim *claim, const struct error *failure) {
    struct claim done = *claim;
    leases_drop(claim);
    done.on_event(done.user, failure);
}

static struct claim *first_waiting(const struct slot *slot, int64_t before_job) {
    struct claim *claim;
    TAILQ_FOREACH (claim, &slot->claims, link)
        if (claim->stage == CLAIM_WAITING && claim->after_job < before_job)
            break;
    return claim;
}

static bool work(void *user, struct error *err) {
    struct job *job = user;
    struct profile_lease *holding = &job->slot->holding;
    switch (job->kind) {
    case LOOK:
        return head_read(&holding->place, &holding->head, err);
    case PUSH:
        return profile_lease_push(holding, job->lease, job->upload, &job->dropped, err);
    case FETCH:
        return head_fetch(&holding->place, holding->head.content, job->version, err);
    case TAKE:
        return profile_lease_take(holding, err);
    case ERASE:
        return profile_lease_erase(holding, err);
    default:
        return profile_lease_abandon(holding, err);
    }
}

static void pushed(struct slot *slot, const struct job *job, const struct error *failure) {
    if (failure && !slot->retry_ms)
        log_error("the profile %s/%s waits for the bucket, and keeps its lease: %s",
                  store_of(slot)->identity, store_of(slot)->context, failure->message);
    if (!failure && !job->dropped)
        slot->sent = job->made;
    slot->retry_ms = failure ? 2 * slot->retry_ms + FIRST_RETRY_MS : 0;
    if (slot->retry_ms > LAST_RETRY_MS)
        slot->retry_ms = LAST_RETRY_MS;
    slot->retry_steady_ms = clock_steady_ms() + slot->retry_ms;
}

static void worked(void *user, const struct error *failure) {
    AUTO_FREE struct job *job = user;
    struct slot *slot = job->slot;
    slot->busy = false;
    slot->epoch += !text_equals(slot->token, slot->holding.token);
    TEXT_SET(slot->token, slot->holding.token);
    if (job->kind != FETCH)
        slot->head_job = failure || job->kind == ABANDON ? 0 : slot->jobs;
    if (job->kind == PUSH)
        pushed(slot, job, failure);
    json_decref(job->lease);
    slot_wake(slot);
    if (job->kind == ABANDON) {
        slot->holding.place = leases_place(slot->leases, store_of(slot));
        if (failure)
            log_error("%s", failure->message);
    } else if (job->kind == ERASE) {
        answer_and_drop(job->claim, failure);
    } else if (failure && job->claim) {
        answer(job->claim, failure);
    } else if (failure) {
        for (struct claim *claim; (claim = first_waiting(slot, slot->jobs));)
            answer(claim, failure);
    }
}

static void run(struct slot *slot, struct job job) {
    job.slot = slot;
    slot->busy = true;
    slot->jobs++;
    slot->epoch += job.kind == FETCH || job.kind == ERASE || job.kind == ABANDON;
    workers_run(job.upload || job.kind == FETCH ? slot->leases->transfers : slot->leases->requests,
                work, worked, memcpy(memory_new(sizeof job), &job, sizeof job));
}

void slot_erase(struct slot *slot, struct claim *claim) {
    run(slot, (struct job){.kind = ERASE, .claim = claim});
}

static void look_again(struct claim *claim) {
    int64_t now = clock_steady_ms(), pause_ms = LOOK_MS + (now - claim->asked_steady_ms) / 8;
    claim->after_job = claim->slot->jobs;
    claim->due_steady_ms = now + (pause_ms < 1000 ? pause_ms : 1000);
}

/* One in this node's name, but not the slot's, is a leftover. */
static const json_t *lease_of_another(const struct slot *slot) {
    const struct fleet *fleet = slot->leases->fleet;
    const json_t *lease = json_at(slot->holding.head.content, "lease");
    const char *instance = json_text_or(lease, "instance", "");
    return !lease || text_equals(instance, fleet->instance) ||
                   peers_is_gone(fleet->peers, json_text_or(lease, "node", ""), instance)
               ? NULL
               : lease;
}

static bool is_worth_waiting(const struct claim *claim, const json_t *lease) {
    int64_t waited_ms = clock_steady_ms() - claim->asked_steady_ms;
    if (!lease || (claim->wish.pins && !claim->wish.writes))
        return false;
    if (!json_at(lease, "session"))
        return waited_ms < (claim->wish.writes ? NAMELESS_LIMIT_MS : READER_GRACE_MS);
    if (json_bool_or(lease, "closing", false))
        return waited_ms < PROFILES_CLOSING_LIMIT_MS;
    return waited_ms < (claim->wish.writes ? WRITER_GRACE_MS : READER_GRACE_MS);
}

static bool may_go_on(const struct claim *claim, const json_t *lease, struct error *err) {
    const struct slot *slot = claim->slot;
    const struct profile_folder *store = store_of(slot);
    const json_t *head = slot->holding.head.content;
    if (claim->generation != slot->holding.place.generation)
        return error_set(err, ERR_CONFLICT,
                         "the identity \"%s\" was deleted meanwhile; try again if it is back",
                         store->identity);
    /* A session that lost its lease must not come to write under a new one. */
    const struct live *writer =
        claim->wish.writes && (!*slot->token || claim->wish.pins) ? writer_of(slot) : NULL;
    if (writer)
        return profiles_held(writer, err);
    if (lease && claim->wish.writes)
        return json_at(lease, "session")
                   ? profiles_held_by(store, json_text_or(lease, "session", ""),
                                      json_text_or(lease, "key", ""), err)
                   : error_set(err, ERR_CONFLICT,
                               "the node %s is changing the profile %s/%s, or starting a session "
                               "that writes it; try again, or read a copy with persist: false",
                               json_text_or(lease, "node", ""), store->identity, store->context);
    if (context_is_generated(store->context) && !head_has_context(head))
        return context_not_found(store, err);
    return claim->wish.version <= 0 || head_version(head, claim->wish.version) ||
           profile_folder_lacks_version(store, claim->wish.version, err);
}

/* Under the lease, a store that is ahead of the head has versions on their way. */
static bool is_cached(const struct slot *slot, int64_t version) {
    const json_t *head = slot->holding.head.content;
    int64_t latest = 0;
    struct error ignored;
    return (*slot->token && profile_folder_latest(store_of(slot), &latest, &ignored) &&
            latest > head_latest(head)) ||
           head_is_cached(&slot->holding.place, head, version);
}

/* Answers the claim, or has it wait, or starts the job that it needs next. */
static void serve(struct slot *slot, struct claim *claim) {
    const json_t *lease = lease_of_another(slot);
    struct error err;
    if (is_worth_waiting(claim, lease)) {
        look_again(claim);
        return;
    }
    if (!may_go_on(claim, lease, &err)) {
        answer(claim, &err);
        return;
    }
    bool cached = is_cached(slot, claim->wish.version);
    bool takes = claim->wish.writes && !*slot->token;
    bool is_alone = claim->wish.version != HEAD_LATEST; /* a rollback, or a deletion */
    if ((is_pinned(slot) && (!cached || takes || is_alone)) ||
        (is_alone && *slot->token && slot->made > slot->sent))
        look_again(claim);
    else if (!cached)
        run(slot, (struct job){.kind = FETCH, .claim = claim, .version = claim->wish.version});
    else if (takes)
        run(slot, (struct job){.kind = TAKE, .claim = claim});
    else
        answer(claim, NULL);
}

static bool answer_a_sender(struct slot *slot) {
    struct claim *claim;
    struct error err;
    TAILQ_FOREACH (claim, &slot->claims, link) {
        if (claim->stage != CLAIM_SENDING)
            continue;
        if (claim->made <= slot->sent) {
            answer_and_drop(claim, NULL);
            return true;
        }
        if (*slot->token && clock_steady_ms() < claim->due_steady_ms)
            continue;
        if (*slot->token)
            error_set(&err, ERR_UNAVAILABLE,
                      "the new version of the profile %s/%s has not reached the bucket yet, and "
                      "this node goes on trying; `vitrine profile list` shows it once it has",
                      store_of(slot)->identity, store_of(slot)->context);
        else
            leases_lost(store_of(slot), &err);
        answer_and_drop(claim, &err);
        return true;
    }
    return false;
}

/* Claims that ask while a job runs share the next one, so a crowd of readers costs one GET. */
static void read_or_push(struct slot *slot) {
    bool is_asked = false;
    const struct claim *claim;
    TAILQ_FOREACH (claim, &slot->claims, link)
        is_asked |= claim->stage == CLAIM_WAITING && claim->due_steady_ms <= clock_steady_ms();
    if (!*slot->token) {
        if (is_asked)
            run(slot, (struct job){.kind = LOOK});
        return;
    }
    json_auto_t *lease = wanted_lease(slot);
    bool upload = slot->made > slot->sent;
    if (!is_asked && !upload && slot->head_job &&
        json_equal(lease, json_at(slot->holding.head.content, "lease")))
        return;
    if (is_asked || clock_steady_ms() >= slot->retry_steady_ms)
        run(slot,
            (struct job){
                .kind = PUSH, .lease = json_incref(lease), .upload = upload, .made = slot->made});
    else
        timer_start(slot->step, slot->retry_steady_ms - clock_steady_ms());
}

static void advance(struct slot *slot) {
    if (slot->evict || slot_is_outdated(slot)) {
        if (is_pinned(slot))
            return;
        slot->evict = false;
        run(slot, (struct job){.kind = ABANDON});
        return;
    }
    for (struct claim *claim; !slot->busy && (claim = first_waiting(slot, slot->head_job));)
        serve(slot, claim);
    if (!slot->busy)
        read_or_push(slot);
}

static void slot_step(void *user) {
    struct slot *slot = user;
    while (answer_a_sender(slot))
        continue;
    if (!slot->busy)
        advance(slot);
    const struct claim *claim;
    TAILQ_FOREACH (claim, &slot->claims, link)
        if (claim->stage == CLAIM_SENDING || (claim->stage == CLAIM_WAITING && !slot->busy))
            timer_start(slot->step, LOOK_MS);
    if (slot->busy || slot->evict || *slot->token || !TAILQ_EMPTY(&slot->claims))
        return;
    LIST_REMOVE(slot, link);
    timer_free(slot->step);
    signed_document_clear(&slot->holding.head);
    free(slot);
}

void slot_wake(struct slot *slot) {
    timer_start(slot->step, 0);
}

struct slot *slot_new(struct leases *leases, const struct profile_lease *holding) {
    struct slot *slot = memory_new(sizeof *slot);
    *slot = (struct slot){.leases = leases,
                          .holding = *holding,
                          .step = timer_new(leases->fleet->server->loop, slot_step, slot),
                          .made = *holding->token != '\0'}; /* a marker may have versions waiting */
    TEXT_SET(slot->token, holding->token);
    TAILQ_INIT(&slot->claims);
    LIST_INSERT_HEAD(&leases->slots, slot, link);
    slot_wake(slot);
    return slot;
}
