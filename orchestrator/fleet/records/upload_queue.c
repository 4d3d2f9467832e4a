#include "orchestrator/fleet/records/upload_queue.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/workers.h"

#include <search.h>
#include <sys/queue.h>

#define AT_ONCE 6
#define FOR_CALLERS 2 /* further threads, which the backlog leaves free */
#define FIRST_PAUSE_MS 500
#define MAX_DOUBLINGS 4

/* A session with work to do. */
struct backlog_entry {
    char id[TEXT_NAME_SIZE]; /* first, so that the tree can compare an entry with an id */
    TAILQ_ENTRY(backlog_entry) link;
    STAILQ_HEAD(, job) waiting; /* the jobs of callers, while another job runs */
    struct session_act scheduled;
    bool is_running;
    bool is_changed; /* since its last job began */
    int failures;
    int64_t due_steady_ms; /* 0 until a job has failed */
    const char *audited;   /* the type of the entry that the audit log has got for it */
};

struct job {
    STAILQ_ENTRY(job) link;
    struct upload_queue *queue;
    struct backlog_entry *entry;
    struct session_sync sync;
    done_fn *on_done; /* NULL for the backlog */
    void *user;
};

struct upload_queue {
    struct session_index *index;
    struct evidence_transfer *transfer;
    struct cache *cache;
    struct audit_log *audit;
    struct workers *workers;
    struct timer *next;
    TAILQ_HEAD(, backlog_entry) entries; /* oldest first */
    void *by_id;                         /* the same, as a tree for tsearch */
    size_t count;
    bool is_draining;
};

static int compare_ids(const void *a, const void *b) {
    return strcmp(a, b);
}

static struct backlog_entry *entry_of(struct upload_queue *queue, const char *id) {
    struct backlog_entry **found = tfind(id, &queue->by_id, compare_ids);
    if (found)
        return *found;
    struct backlog_entry *entry = memory_new(sizeof *entry);
    TEXT_SET(entry->id, id);
    STAILQ_INIT(&entry->waiting);
    TAILQ_INSERT_TAIL(&queue->entries, entry, link);
    if (!tsearch(entry, &queue->by_id, compare_ids))
        abort(); /* out of memory */
    queue->count++;
    return entry;
}

static void remove_entry(struct upload_queue *queue, struct backlog_entry *entry) {
    tdelete(entry, &queue->by_id, compare_ids);
    TAILQ_REMOVE(&queue->entries, entry, link);
    queue->count--;
    session_act_clear(&entry->scheduled);
    free(entry);
}

static void postpone(struct backlog_entry *entry, const struct job *job,
                     const struct error *failure) {
    bool is_refusal = job->sync.act.kind && failure->kind == ERR_CONFLICT;
    if (!entry->failures && !is_refusal)
        log_error("session %s is not settled in the bucket, which is tried again until it is: %s",
                  entry->id, failure->message);
    entry->due_steady_ms = clock_steady_ms() + (FIRST_PAUSE_MS << entry->failures);
    if (!is_refusal && entry->failures < MAX_DOUBLINGS)
        entry->failures++;
}

static void run(struct job *job);

static void move_on(struct upload_queue *queue, struct backlog_entry *entry, bool has_failed) {
    struct job *next = STAILQ_FIRST(&entry->waiting);
    entry->is_running = false;
    if (next) {
        STAILQ_REMOVE_HEAD(&entry->waiting, link);
        run(next);
    } else if (!has_failed && !entry->is_changed && !entry->scheduled.kind) {
        remove_entry(queue, entry);
    }
    timer_start(queue->next, 0);
}

static void on_job_done(void *user, const struct error *failure) {
    AUTO_FREE struct job *job = user;
    struct upload_queue *queue = job->queue;
    struct error err;
    if (failure)
        postpone(job->entry, job, failure);
    move_on(queue, job->entry, failure != NULL);
    session_index_emit(queue->index);
    if (failure && job->sync.is_decided) {
        error_set(&err, ERR_UNAVAILABLE,
                  "it is decided, but not yet carried out in full; this node keeps trying: %s",
                  failure->message);
        failure = &err;
    }
    if (job->on_done)
        job->on_done(job->user, failure);
    if (job->sync.adopts)
        cache_trim(queue->cache);
    session_sync_clear(&job->sync);
}

/* What is about to happen to the files goes into the audit log, once. */
static bool write_audit_entry(const struct job *job, struct error *err) {
    const struct session_sync *sync = &job->sync;
    const json_t *content = sync->document.content;
    const char *type = sync->erases ? "erase" : "archive";
    if ((!sync->erases && !sync->adopts) || text_equals(job->entry->audited, type))
        return true;
    json_t *fields =
        json_pack("{ss sO* sO* sO* sO*}", "session", sync->id, "identity",
                  json_at(content, "record.identity"), "reason", json_at(content, "erasure.reason"),
                  "sha256", json_at(content, "seal"), "decidedOn", json_at(content, "erasedOn"));
    if (!audit_write(job->queue->audit, json_text_at(content, "erasure.key"), type, fields, err))
        return false;
    job->entry->audited = type;
    return true;
}

static bool carry_out(void *user, struct error *err) {
    return session_sync_carry_out(&((struct job *)user)->sync, err);
}

static void on_written(void *user, const struct error *failure) {
    struct job *job = user;
    struct error err;
    if (failure || !write_audit_entry(job, &err))
        on_job_done(job, failure ?: &err);
    else
        workers_run(job->queue->workers, carry_out, on_job_done, job);
}

static bool write_document(void *user, struct error *err) {
    return session_sync_write(&((struct job *)user)->sync, err);
}

static void run(struct job *job) {
    job->entry->is_running = true;
    job->entry->is_changed = false;
    workers_run(job->queue->workers, write_document, on_written, job);
}

static struct job *job_new(struct upload_queue *queue, struct backlog_entry *entry,
                           struct session_act act) {
    struct job *job = memory_new(sizeof *job);
    *job = (struct job){.queue = queue,
                        .entry = entry,
                        .sync = {queue->index, queue->transfer, queue->audit, .act = act}};
    TEXT_SET(job->sync.id, entry->id);
    return job;
}

static bool is_only_scheduled(const struct backlog_entry *entry) {
    return entry->scheduled.kind && !entry->is_running && !entry->is_changed &&
           !entry->due_steady_ms;
}

/* The end of each job brings this back, so it needs the timer only for the next retry. */
static void run_backlog(void *user) {
    struct upload_queue *queue = user;
    int64_t now_ms = clock_steady_ms(), soonest_ms = INT64_MAX;
    for (struct backlog_entry *entry = TAILQ_FIRST(&queue->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (queue->is_draining && is_only_scheduled(entry)) {
            remove_entry(queue, entry);
            continue;
        }
        if (workers_pending(queue->workers) >= AT_ONCE)
            return;
        if (entry->is_running)
            continue;
        if (entry->due_steady_ms <= now_ms) {
            run(job_new(queue, entry, entry->scheduled));
            entry->scheduled = (struct session_act){0};
        } else if (entry->due_steady_ms < soonest_ms) {
            soonest_ms = entry->due_steady_ms;
        }
    }
    if (soonest_ms < INT64_MAX)
        timer_start(queue->next, soonest_ms - now_ms);
}

void upload_queue_add(struct upload_queue *queue, const char *id) {
    entry_of(queue, id)->is_changed = true;
    timer_start(queue->next, 0);
}

void upload_queue_schedule(struct upload_queue *queue, const char *id, struct session_act act) {
    struct backlog_entry *entry = entry_of(queue, id);
    session_act_clear(&entry->scheduled);
    entry->scheduled = act;
    timer_start(queue->next, 0);
}

void upload_queue_decide(struct upload_queue *queue, const char *id, struct session_act act,
                         done_fn *on_done, void *user) {
    struct backlog_entry *entry = entry_of(queue, id);
    struct job *job = job_new(queue, entry, act);
    job->on_done = on_done;
    job->user = user;
    if (entry->is_running)
        STAILQ_INSERT_TAIL(&entry->waiting, job, link);
    else
        run(job);
}

size_t upload_queue_count(const struct upload_queue *queue) {
    return queue->count;
}

void upload_queue_begin_draining(struct upload_queue *queue) {
    queue->is_draining = true;
    timer_start(queue->next, 0);
}

static void on_erasure_owed(void *queue, const char *id) {
    upload_queue_add(queue, id);
}

struct upload_queue *upload_queue_open(struct session_index *index,
                                       struct evidence_transfer *transfer, struct cache *cache,
                                       struct audit_log *audit, struct error *err) {
    static const struct session_index_events events = {.on_erasure_owed = on_erasure_owed};
    /* A new folder owes nothing, however large a catalog it has started from. */
    json_auto_t *rows =
        session_index_node(index)->is_new
            ? json_array()
            : session_index_run(index,
                                "SELECT id FROM archive WHERE owed UNION SELECT id FROM sessions"
                                " WHERE id NOT IN (SELECT id FROM archive)",
                                NULL, err);
    if (!rows)
        return NULL;
    uv_loop_t *loop = session_index_node(index)->loop;
    struct upload_queue *queue = memory_new(sizeof *queue);
    *queue = (struct upload_queue){index,
                                   transfer,
                                   cache,
                                   audit,
                                   .workers = workers_new(loop, AT_ONCE + FOR_CALLERS),
                                   .next = timer_new(loop, run_backlog, queue)};
    TAILQ_INIT(&queue->entries);
    session_index_subscribe(index, &events, queue);
    for (size_t i = 0; i < json_array_size(rows); i++)
        upload_queue_add(queue, json_text_at(json_array_get(rows, i), "id"));
    return queue;
}
