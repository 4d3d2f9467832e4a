#include "orchestrator/session/storage/storage_queue.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/journal.h"

#define REASON_LIMIT 300

enum task_kind { TASK_COPY, TASK_MERGE, TASK_CALL };

struct task {
    STAILQ_ENTRY(task) link;
    enum task_kind kind;
    const struct client_context *context;
    struct origin_state *state;
    void (*on_turn)(void *user);
    void *user;
};

struct storage_queue {
    struct session *session;
    struct storage_tab *tab;
    struct origin_table *stored;
    STAILQ_HEAD(, task) tasks; /* the first is under way */
    struct timer *next, *deadline;
    bool is_out_of_time;
    char *first_loss;
};

static const struct error too_late = {ERR_LIMIT, "the session's end had no time left for it"};

static void log_skip(struct storage_queue *queue, const char *origin, bool is_save,
                     const char *why) {
    struct journal *journal = queue->session->journal;
    json_t *reason = journal_text(journal, span_of(why), REASON_LIMIT);
    if (is_save && !queue->first_loss)
        queue->first_loss = memory_format("what a client's context stored for %s may be lost: %s",
                                          origin, json_string_value(reason));
    journal_write(journal, &(struct action){"system", NULL, "relay", "profile.skip"},
                  json_pack("{so ss so}", "origin", json_clean(origin), "step",
                            is_save ? "save" : "restore", "reason", reason));
}

void storage_queue_log_unsaved(struct storage_queue *queue, const char *origin, const char *why) {
    log_skip(queue, origin, true, why);
}

const char *storage_queue_first_loss(const struct storage_queue *queue) {
    return queue->first_loss;
}

static struct task *present_task(const struct storage_queue *queue) {
    return STAILQ_FIRST(&queue->tasks);
}

static void end_task(struct storage_queue *queue) {
    AUTO_FREE struct task *task = present_task(queue);
    STAILQ_REMOVE_HEAD(&queue->tasks, link);
    if (!STAILQ_EMPTY(&queue->tasks))
        timer_start(queue->next, 0);
    if (task->on_turn)
        task->on_turn(task->user);
}

/* Takes `input`. `context` is NULL for the default one. */
static void run_script(struct storage_queue *queue, const char *context, const char *operation,
                       json_t *input, storage_done_fn *on_done) {
    storage_tab_run(queue->tab, (struct storage_job){context, present_task(queue)->state->origin,
                                                     operation, input, on_done, queue});
}

static void keep_member(json_t **place, const json_t *result, const char *key) {
    json_t *value = json_object_get(result, key);
    if (!value)
        return;
    json_decref(*place);
    *place = json_incref(value);
}

static void conclude(struct storage_queue *queue, const json_t *result,
                     const struct error *failure) {
    struct task *task = present_task(queue);
    const char *why = failure ? failure->message : json_text_at(result, "skipped");
    if (why)
        log_skip(queue, task->state->origin, task->kind == TASK_MERGE, why);
    keep_member(&task->state->baseline, result, "baseline");
    end_task(queue);
}

static void on_copied(void *user, const json_t *result, const struct error *failure) {
    present_task(user)->state->copy = failure ? COPY_FAILED : COPY_DONE;
    conclude(user, result, failure);
}

static void on_original_read(void *user, const json_t *result, const struct error *failure) {
    json_t *entries = json_at(result, "entries");
    if (entries)
        run_script(user, present_task(user)->context->id, "fill",
                   json_pack("{sO}", "entries", entries), on_copied);
    else
        on_copied(user, result, failure);
}

static void on_merged(void *user, const json_t *result, const struct error *failure) {
    struct storage_queue *queue = user;
    struct origin_state *stored =
        origin_table_add(queue->stored, present_task(queue)->state->origin);
    if (stored)
        keep_member(&stored->merged, result, "merged");
    conclude(queue, result, failure);
}

static void on_changes_read(void *user, const json_t *result, const struct error *failure) {
    struct storage_queue *queue = user;
    const struct origin_state *state = present_task(queue)->state;
    json_t *entries = json_at(result, "entries");
    if (!entries) {
        conclude(queue, result, failure);
        return;
    }
    const struct origin_state *stored = origin_table_add(queue->stored, state->origin);
    json_t *input = json_pack("{sO sO* sO s{}}", "entries", entries, "baseline", state->baseline,
                              "times", state->times, "ownTimes");
    if (stored) {
        json_object_set(input, "ownTimes", stored->times);
        json_object_set(input, "merged", stored->merged);
    }
    run_script(queue, NULL, "merge", input, on_merged);
}

static void begin_merge(struct storage_queue *queue, const struct task *task) {
    /* Without the stored data, the site will have made a visitor's, which must not replace it. */
    static const struct error uncopied = {ERR_CONFLICT, "the stored data had not been restored"};
    if (task->state->copy == COPY_FAILED)
        conclude(queue, NULL, &uncopied);
    else if (queue->is_out_of_time)
        conclude(queue, NULL, &too_late);
    else
        run_script(queue, task->context->id, "read",
                   json_pack("{sO*}", "baseline", task->state->baseline), on_changes_read);
}

static void begin_next(void *user) {
    struct storage_queue *queue = user;
    const struct task *task = present_task(queue);
    bool has_context = task->context && !task->context->is_closed;
    if (has_context && task->kind == TASK_MERGE)
        begin_merge(queue, task);
    else if (has_context && queue->session->state == SESSION_RUNNING)
        run_script(queue, NULL, "read", json_object(), on_original_read);
    else
        end_task(queue);
}

static void enqueue(struct storage_queue *queue, struct task wanted) {
    struct task *task = memory_new(sizeof *task);
    *task = wanted;
    if (STAILQ_EMPTY(&queue->tasks))
        timer_start(queue->next, 0);
    STAILQ_INSERT_TAIL(&queue->tasks, task, link);
}

void storage_queue_copy(struct storage_queue *queue, const struct client_context *context,
                        struct origin_state *state) {
    enqueue(queue, (struct task){.kind = TASK_COPY, .context = context, .state = state});
}

void storage_queue_merge(struct storage_queue *queue, const struct client_context *context,
                         struct origin_state *state) {
    enqueue(queue, (struct task){.kind = TASK_MERGE, .context = context, .state = state});
}

void storage_queue_then(struct storage_queue *queue, void (*on_turn)(void *user), void *user) {
    enqueue(queue, (struct task){.kind = TASK_CALL, .on_turn = on_turn, .user = user});
}

bool storage_queue_is_empty(const struct storage_queue *queue) {
    return STAILQ_EMPTY(&queue->tasks);
}

bool storage_queue_is_merging(const struct storage_queue *queue, const char *origin) {
    const struct task *task = present_task(queue);
    return task && task->kind == TASK_MERGE && text_equals(task->state->origin, origin);
}

static void on_deadline(void *user) {
    struct storage_queue *queue = user;
    queue->is_out_of_time = true;
    storage_tab_abort(queue->tab, &too_late);
}

void storage_queue_set_deadline(struct storage_queue *queue, int64_t ms) {
    timer_start(queue->deadline, ms);
}

struct storage_queue *storage_queue_new(struct session *session, struct storage_tab *tab,
                                        struct origin_table *stored) {
    struct storage_queue *queue = memory_new(sizeof *queue);
    *queue = (struct storage_queue){.session = session, .tab = tab, .stored = stored};
    STAILQ_INIT(&queue->tasks);
    queue->next = timer_new(session->loop, begin_next, queue);
    queue->deadline = timer_new(session->loop, on_deadline, queue);
    timer_unref(queue->deadline);
    return queue;
}

void storage_queue_free(struct storage_queue *queue) {
    for (struct task *task = STAILQ_FIRST(&queue->tasks), *next; task; task = next) {
        next = STAILQ_NEXT(task, link);
        free(task);
    }
    timer_free(queue->next);
    timer_free(queue->deadline);
    free(queue->first_loss);
    free(queue);
}
