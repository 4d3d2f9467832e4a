#include "orchestrator/store/word_index.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "orchestrator/data/catalog/word_file.h"

#include <sys/queue.h>

#define LOOK_MS 3000
#define RETRY_MS 30000
#define WAIT_MS 10000
#define BATCH 1000

#define ERASED "SELECT number FROM sessions WHERE erasure_json IS NOT NULL"
#define MISSING                                                                               \
    "SELECT number, id FROM sessions WHERE number IN (SELECT number FROM sessions INDEXED BY" \
    " sessions_brief EXCEPT SELECT number FROM logs INDEXED BY logs_brief EXCEPT " ERASED     \
    " EXCEPT SELECT number FROM sessions WHERE NOT sealed ORDER BY 1 DESC LIMIT ?) ORDER BY " \
    "number DESC"
/* A catalog that was rebuilt or restored numbers its sessions differently. */
#define RENUMBERED                                                      \
    "SELECT number FROM logs INDEXED BY logs_brief WHERE number IS NOT" \
    " (SELECT number FROM sessions WHERE id = logs.id)"

struct waiter {
    LIST_ENTRY(waiter) link;
    int64_t pass; /* the first that began after it came */
    struct timer *deadline;
    done_fn *on_ready;
    void *user;
};

struct word_index {
    uv_loop_t *loop;
    const char *folder;
    log_opener_fn *open_log;
    void *owner;
    struct catalog *file; /* NULL until it could be opened */
    struct timer *look;
    LIST_HEAD(, waiter) waiters;

    /* A pass brings the file up to one version of the catalog. */
    int64_t passes, version, finished_version;
    bool is_passing, is_paused;
    json_t *batch;
    size_t next;
};

static void release(struct waiter *waiter, const struct error *failure) {
    LIST_REMOVE(waiter, link);
    timer_free(waiter->deadline);
    waiter->on_ready(waiter->user, failure);
    free(waiter);
}

static void end_pass(struct word_index *index, const struct error *failure) {
    index->is_passing = false;
    json_decref(take_json(&index->batch));
    if (failure)
        log_error("the search index is behind, and will be tried again: %s", failure->message);
    else
        index->finished_version = index->version;
    for (struct waiter *waiter = LIST_FIRST(&index->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        if (failure || waiter->pass <= index->passes)
            release(waiter, failure);
    }
    int64_t pause_ms = failure ? RETRY_MS : LOOK_MS;
    timer_start(index->look, LIST_EMPTY(&index->waiters) ? pause_ms : 0);
}

static void add_next(void *user, const struct error *failure);

static const json_t *current(const struct word_index *index) {
    return json_array_get(index->batch, index->next - 1);
}

/* The session may have been erased while its log was being read. */
static void store_words(struct word_index *index, const char *id, const json_t *words) {
    catalog_do_unsynced(index->file,
                        "INSERT INTO logs SELECT number, ?, ?, ? FROM sessions WHERE number = ? "
                        "AND erasure_json IS NULL",
                        json_pack("[sssO]", id, json_text_or(words, "moments", ""),
                                  json_text_or(words, "text", ""),
                                  json_at(current(index), "number")),
                        add_next, index);
}

/* One damaged log must not stop all searches. It is tried again at the server's next start. */
static void leave_out(struct word_index *index, const char *why) {
    log_error("no search will find the words of session %s: %s", json_text_at(current(index), "id"),
              why);
    store_words(index, "", NULL);
}

static void on_words_read(void *user, int status, struct span output) {
    struct word_index *index = user;
    const char *id = json_text_at(current(index), "id");
    json_auto_t *words = status ? NULL : json_loadb(output.data, output.len, 0, NULL);
    if (!words) {
        leave_out(index, "its log cannot be read; check the session's seal");
        return;
    }
    if (!json_bool_or(words, "isWhole", false))
        log_error(
            "session %s has too many different sentences, so searches find only its earlier ones",
            id);
    store_words(index, id, words);
}

static void on_log_opened(void *user, int fd, const struct error *failure) {
    static const char *const argv[] = {"vitrine-evidence", "words", NULL};
    struct word_index *index = user;
    AUTO_FD int log = fd;
    struct error err;
    if (failure && failure->kind != ERR_UNAVAILABLE)
        leave_out(index, failure->message);
    else if (failure ||
             !process_run(index->loop, argv, SPAN("{}"), log, on_words_read, index, &err))
        end_pass(index, failure ?: &err);
}

static void on_missing_listed(void *user, json_t *rows, const struct error *failure) {
    struct word_index *index = user;
    json_decref(index->batch);
    index->batch = json_incref(rows);
    index->next = 0;
    add_next(index, failure);
}

static void list_missing(void *user, const struct error *failure) {
    struct word_index *index = user;
    if (failure)
        end_pass(index, failure);
    else
        catalog_run(index->file, MISSING, json_pack("[i]", BATCH), on_missing_listed, index);
}

static void add_next(void *user, const struct error *failure) {
    struct word_index *index = user;
    if (!failure && index->next < json_array_size(index->batch)) {
        index->next++;
        index->open_log(index->owner, json_text_at(current(index), "id"), on_log_opened, index);
    } else if (!failure && index->next == BATCH) {
        word_index_forget_erased(index, list_missing, index);
    } else {
        end_pass(index, failure);
    }
}

struct forgetting {
    struct catalog *file;
    const char *deletion;
    done_fn *on_done; /* may be NULL */
    void *user;
};

/* FTS5 only marks a row as deleted. Its words stay in the file until the index is merged anew. */
static bool delete_and_merge(void *user, struct catalog *file, struct error *err) {
    struct forgetting *forgetting = user;
    json_auto_t *deleted = catalog_run_now(file, forgetting->deletion, NULL, err);
    bool had_words = false;
    for (size_t i = 0; i < json_array_size(deleted); i++)
        had_words |= json_string_length(json_at(json_array_get(deleted, i), "id")) > 0;
    if (!had_words)
        return deleted != NULL;
    return catalog_do_now(file, "INSERT INTO words (words) VALUES ('optimize')", NULL, err);
}

/* The write-ahead log is emptied each time, in case a crash came before that the last time. */
static void on_merged(void *user, const struct error *failure) {
    AUTO_FREE struct forgetting *forgetting = user;
    if (!failure)
        catalog_do(forgetting->file, "PRAGMA main.wal_checkpoint(TRUNCATE)", NULL,
                   forgetting->on_done, forgetting->user);
    else if (forgetting->on_done)
        forgetting->on_done(forgetting->user, failure);
    else
        log_error("%s", failure->message);
}

static void forget(struct word_index *index, const char *deletion, done_fn *on_done, void *user) {
    struct forgetting *forgetting = memory_new(sizeof *forgetting);
    *forgetting = (struct forgetting){index->file, deletion, on_done, user};
    catalog_transact(index->file, delete_and_merge, on_merged, forgetting);
}

static void on_version_read(void *user, json_t *rows, const struct error *failure) {
    struct word_index *index = user;
    index->version = json_int_or(json_array_get(rows, 0), "data_version", 0);
    if (failure || index->version == index->finished_version)
        end_pass(index, failure);
    else
        word_index_forget_erased(index, list_missing, index);
}

static bool open_file(struct word_index *index, struct error *err) {
    if (index->file)
        return true;
    if (index->is_paused)
        return error_set(err, ERR_UNAVAILABLE, "this node is still fetching the index");
    index->file = word_file_open(index->loop, index->folder, err);
    if (index->file)
        forget(index, "DELETE FROM logs WHERE number IN (" RENUMBERED ") RETURNING id", NULL, NULL);
    return index->file != NULL;
}

static void begin_pass(void *user) {
    struct word_index *index = user;
    struct error err;
    if (index->is_paused)
        return;
    index->is_passing = true;
    index->passes++;
    if (open_file(index, &err))
        catalog_run(index->file, "PRAGMA catalog.data_version", NULL, on_version_read, index);
    else
        end_pass(index, &err);
}

void word_index_forget_erased(struct word_index *index, done_fn *on_done, void *user) {
    struct error err;
    if (open_file(index, &err))
        forget(index, "DELETE FROM logs WHERE number IN (" ERASED ") RETURNING id", on_done, user);
    else
        callback_done(index->loop, on_done, user, &err);
}

static void on_deadline(void *waiter) {
    static const struct error behind = {ERR_UNAVAILABLE,
                                        "earlier sessions are still being indexed, so a search by "
                                        "text could miss some; try again later"};
    release(waiter, &behind);
}

void word_index_await(struct word_index *index, done_fn *on_ready, void *user) {
    struct waiter *waiter = memory_new(sizeof *waiter);
    *waiter = (struct waiter){.pass = index->passes + 1,
                              .deadline = timer_new(index->loop, on_deadline, waiter),
                              .on_ready = on_ready,
                              .user = user};
    LIST_INSERT_HEAD(&index->waiters, waiter, link);
    timer_start(waiter->deadline, WAIT_MS);
    if (!index->is_passing)
        timer_start(index->look, 0);
}

struct catalog *word_index_file(const struct word_index *index) {
    return index->file;
}

void word_index_start(struct word_index *index) {
    timer_start(index->look, 0);
}

void word_index_pause(struct word_index *index) {
    index->is_paused = true;
}

void word_index_resume(struct word_index *index) {
    index->is_paused = false;
    word_index_start(index);
}

struct word_index *word_index_new(uv_loop_t *loop, const char *folder, log_opener_fn *open_log,
                                  void *owner) {
    struct word_index *index = memory_new(sizeof *index);
    *index = (struct word_index){loop, folder, open_log, owner,
                                 .look = timer_new(loop, begin_pass, index)};
    timer_unref(index->look);
    return index;
}
