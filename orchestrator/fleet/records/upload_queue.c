#include "orchestrator/fleet/records/upload_queue.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/workers.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/fleet/records/cache.h"
#include "orchestrator/fleet/records/session_index.h"
#include "orchestrator/fleet/records/session_store_parts.h"
#include "orchestrator/fleet/records/session_sync.h"
#include "orchestrator/server/sessions/recovery.h"
#include "orchestrator/server/sessions/sessions.h"

#define AT_ONCE 6
#define FOR_REQUESTS 2 /* further threads, which the backlog leaves free */
#define FIRST_PAUSE_MS 500
#define MAX_DOUBLINGS 4
#define LOOK_MS 250

struct job {
    struct session_sync settlement; /* first, as the steps get the job for it */
    STAILQ_ENTRY(job) link;
    void (*on_done)(void *user, const struct error *failure);
    void *user;
};

struct settling {
    struct workers *workers;
    struct timer *look;
    json_t *owed;                /* by id: {running, again, failures, dueMs, act, noted} */
    STAILQ_HEAD(, job) requests; /* that wait for another job on their session */
};

static json_t *state_of(const struct fleet *fleet, const char *id) {
    json_t *owed = fleet->archive->settling->owed;
    if (!json_object_get(owed, id))
        json_object_set_new(owed, id, json_object());
    return json_object_get(owed, id);
}

static void run(struct job *job);

static void resume_request(struct settling *settling, const char *id) {
    struct job *job;
    STAILQ_FOREACH(job, &settling->requests, link)
    if (text_equals(job->settlement.id, id))
        break;
    if (!job)
        return;
    STAILQ_REMOVE(&settling->requests, job, job, link);
    run(job);
}

static void retry_later(json_t *state, const struct job *job, const struct error *failure) {
    int64_t failures = json_int_or(state, "failures", 0);
    bool refused = job->settlement.act && failure->kind == ERR_CONFLICT;
    if (!failures && !refused)
        log_error("session %s is not settled in the bucket, which is tried again until it is: %s",
                  job->settlement.id, failure->message);
    int64_t pause_ms = FIRST_PAUSE_MS << (failures < MAX_DOUBLINGS ? failures : MAX_DOUBLINGS);
    json_put(state, "failures", json_integer(failures + !refused));
    json_put(state, "dueMs", json_integer(clock_steady_ms() + pause_ms));
}

static void finished(void *user, const struct error *failure) {
    struct job *job = user;
    struct fleet *fleet = job->settlement.fleet;
    struct settling *settling = fleet->archive->settling;
    json_t *state = state_of(fleet, job->settlement.id);
    json_object_del(state, "running");
    if (failure)
        retry_later(state, job, failure);
    else if (!json_at(state, "again") && !json_at(state, "act"))
        json_object_del(settling->owed, job->settlement.id);
    upload_queue_take_news(fleet);
    struct error err;
    if (failure && job->settlement.decided)
        error_set(&err, ERR_UNAVAILABLE,
                  "it is decided, but not yet carried out in full; this node keeps trying: %s",
                  failure->message);
    if (job->on_done)
        job->on_done(job->user, failure && job->settlement.decided ? &err : failure);
    if (job->settlement.adopts)
        cache_trim(fleet);
    resume_request(settling, job->settlement.id);
    timer_start(settling->look, 0);
    session_sync_clear(&job->settlement);
    free(job);
}

/* What is about to happen to the files is put on record, once. */
static bool note(const struct session_sync *settlement, struct error *err) {
    const json_t *content = settlement->document.content;
    json_t *state = state_of(settlement->fleet, settlement->id);
    const char *type = settlement->erases ? "erase" : "archive";
    if ((!settlement->erases && !settlement->adopts) ||
        text_equals(json_text_at(state, "noted"), type))
        return true;
    json_t *fields =
        json_pack("{ss sO* sO* sO* sO*}", "session", settlement->id, "identity",
                  json_at(content, "record.identity"), "reason", json_at(content, "erasure.reason"),
                  "sha256", json_at(content, "seal"), "decidedOn", json_at(content, "erasedOn"));
    if (!audit_write(settlement->fleet->server, json_text_at(content, "erasure.key"), type, fields,
                     err))
        return false;
    json_put(state, "noted", json_string(type));
    return true;
}

static void written(void *user, const struct error *failure) {
    struct job *job = user;
    struct error err;
    if (failure || !note(&job->settlement, &err))
        finished(job, failure ?: &err);
    else
        workers_run(job->settlement.fleet->archive->settling->workers, session_sync_carry_out,
                    finished, job);
}

static void run(struct job *job) {
    struct fleet *fleet = job->settlement.fleet;
    json_t *state = state_of(fleet, job->settlement.id);
    json_put(state, "running", json_true());
    json_object_del(state, "again");
    workers_run(fleet->archive->settling->workers, session_sync_write, written, job);
}

static struct job *job_new(struct fleet *fleet, const char *id, json_t *act) {
    struct job *job = memory_new(sizeof *job);
    job->settlement = (struct session_sync){.fleet = fleet, .act = json_deep_copy(act)};
    TEXT_SET(job->settlement.id, id);
    return job;
}

static void run_what_is_due(void *user) {
    struct fleet *fleet = user;
    struct settling *settling = fleet->archive->settling;
    int64_t now_ms = clock_steady_ms();
    const char *id;
    json_t *state;
    void *next;
    json_object_foreach_safe (settling->owed, next, id, state) {
        if (fleet->server->stopping && json_object_size(state) == 1 && json_at(state, "act")) {
            json_object_del(settling->owed, id); /* it is not begun, so any node can do it */
            continue;
        }
        if (workers_pending(settling->workers) >= AT_ONCE)
            break;
        if (json_object_get(state, "running") || json_int_or(state, "dueMs", 0) > now_ms)
            continue;
        run(job_new(fleet, id, json_object_get(state, "act")));
        json_object_del(state, "act");
    }
    if (json_object_size(settling->owed))
        timer_start(settling->look, LOOK_MS);
}

void upload_queue_ask(struct fleet *fleet, const char *id) {
    json_put(state_of(fleet, id), "again", json_true());
    timer_start(fleet->archive->settling->look, 0);
}

void upload_queue_decide(struct fleet *fleet, const char *id, json_t *act,
                         void (*on_done)(void *user, const struct error *failure), void *user) {
    if (!on_done) {
        json_put(state_of(fleet, id), "act", act);
        timer_start(fleet->archive->settling->look, 0);
        return;
    }
    struct job *job = job_new(fleet, id, act);
    json_decref(act);
    job->on_done = on_done;
    job->user = user;
    if (json_at(state_of(fleet, id), "running"))
        STAILQ_INSERT_TAIL(&fleet->archive->settling->requests, job, link);
    else
        run(job);
}

size_t upload_queue_count(const struct fleet *fleet) {
    return json_object_size(fleet->archive->settling->owed);
}

void upload_queue_take_news(struct fleet *fleet) {
    struct server *server = fleet->server;
    json_auto_t *news = session_index_take_news(fleet);
    bool orphans = false, erasures = false;
    size_t index;
    json_t *item;
    json_array_foreach (news, index, item) {
        const char *id = json_text_at(item, "id");
        struct live *live = json_at(item, "hold") ? sessions_find(server->sessions, id) : NULL;
        if (live)
            json_object_set(live->custody, "hold", json_at(item, "hold"));
        if (json_bool_or(item, "owed", false))
            upload_queue_ask(fleet, id);
        orphans |= json_bool_or(item, "orphan", false);
        erasures |= json_bool_or(item, "erasure", false);
    }
    if (orphans && !server->stopping)
        recovery_retry_seals(server);
    if (erasures) /* the old rows would linger in the write-ahead log */
        catalog_run(server->catalog, "PRAGMA wal_checkpoint(TRUNCATE)", NULL, NULL, NULL);
}

bool upload_queue_start(struct fleet *fleet, struct error *err) {
    struct settling *settling = fleet->archive->settling = memory_new(sizeof *settling);
    *settling =
        (struct settling){.workers = workers_new(fleet->server->loop, AT_ONCE + FOR_REQUESTS),
                          .look = timer_new(fleet->server->loop, run_what_is_due, fleet),
                          .owed = json_object()};
    STAILQ_INIT(&settling->requests);
    json_auto_t *rows =
        session_index_run(fleet,
                          "SELECT id FROM archive WHERE owed UNION SELECT id FROM sessions"
                          " WHERE id NOT IN (SELECT id FROM archive)",
                          NULL, err);
    for (size_t i = 0; i < json_array_size(rows); i++)
        upload_queue_ask(fleet, json_text_at(json_array_get(rows, i), "id"));
    return rows != NULL;
}
