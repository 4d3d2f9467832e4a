#include "orchestrator/fleet/records/snapshot_writer.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/data/catalog/word_file.h"
#include "orchestrator/fleet/records/session_document.h"
#include "orchestrator/fleet/records/snapshot_copy.h"
#include "orchestrator/fleet/records/snapshot_head.h"
#include "orchestrator/s3/bucket_list.h"

#define MINUTE_MS INT64_C(60000)
#define FEWEST_SESSIONS "1000" /* fewer are read one by one in seconds */
#define SOON_MS 1000
#define LOOK_MS MINUTE_MS
#define FRESH_MS (20 * MINUTE_MS) /* well within catalog_sync.c's LONG_ABSENCE_MS */
#define CLAIM_MS (15 * MINUTE_MS)
#define LIFE_MS (1440 * MINUTE_MS) /* of a snapshot in whose catalog nothing changes */
#define SCRATCH "snapshot"         /* in the data folder */
/* A larger word file would take too long to send at each renewal, so it is left out. */
#define MOST_WORD_BYTES INT64_C(4000000000)

static const char *const files[] = {CATALOG_FILE, WORD_FILE};

struct snapshot_writer {
    struct session_index *index;
    const struct node *node;
    struct session_store *store;
    struct workers *workers;
    struct timer *look;
    bool is_looking, is_making, has_erasures;

    /* The thread owns these while it runs. */
    struct signed_document head;
    char name[17]; /* of this node's claim, or "" */
    json_t *made;  /* what is to become `current` */
};

static bool is_older(const json_t *content, const char *path, int64_t age_ms) {
    return llabs(clock_wall_ms() - json_int_or(content, path, 0)) > age_ms;
}

static bool is_due(const struct snapshot_writer *writer, const json_t *content) {
    bool is_taken = !is_older(content, "claim.sinceMs", CLAIM_MS) &&
                    !text_equals(json_text_at(content, "claim.instance"), writer->node->instance);
    return !is_taken && is_older(content, "current.followedMs", FRESH_MS);
}

static bool add_claim(void *user, json_t *content, struct error *err) {
    (void)err;
    const struct snapshot_writer *writer = user;
    if (is_due(writer, content))
        json_put(content, "claim",
                 json_pack("{ss ss sI}", "name", writer->name, "instance", writer->node->instance,
                           "sinceMs", (json_int_t)clock_wall_ms()));
    return true;
}

static bool has_claim(const struct snapshot_writer *writer, const json_t *content) {
    return text_equals(json_text_at(content, "claim.name"), writer->name);
}

static bool claim_if_due(void *user, struct error *err) {
    struct snapshot_writer *writer = user;
    crypto_random_hex(writer->name, sizeof writer->name - 1);
    json_auto_t *enough = session_index_run(
        writer->index, "SELECT 1 FROM archive LIMIT 1 OFFSET " FEWEST_SESSIONS " - 1", NULL, err);
    if (!json_array_size(enough))
        return enough != NULL;
    if (!snapshot_head_read(writer->node, &writer->head, err) && err->kind != ERR_INVALID)
        return false;
    return !is_due(writer, writer->head.content) ||
           snapshot_head_change(writer->node, add_claim, writer, &writer->head, err);
}

static bool note_snapshot(void *names, const struct bucket_entry *entry, struct error *err) {
    (void)err;
    struct span rest = span_from(span_of(entry->key), strlen(SNAPSHOT_FOLDER));
    struct span name = span_cut(&rest, '/');
    if (rest.data)
        json_object_setn_new(names, name.data, name.len, json_true());
    return true;
}

/* The head is read after the listing, so it names whatever is listed and still wanted. */
static bool remove_unwanted(struct snapshot_writer *writer, struct error *err) {
    struct bucket *bucket = writer->node->bucket;
    json_auto_t *names = json_object();
    if (!bucket_list(bucket, SNAPSHOT_FOLDER, NULL, note_snapshot, names, err) ||
        !snapshot_head_read(writer->node, &writer->head, err))
        return false;
    json_object_del(names, json_text_or(writer->head.content, "current.name", ""));
    json_object_del(names, json_text_or(writer->head.content, "claim.name", ""));
    const char *name;
    json_t *value;
    json_object_foreach (names, name, value) {
        AUTO_FREE char *prefix = memory_format(SNAPSHOT_FOLDER "%s/", name);
        if (!bucket_purge(bucket, prefix, false, err))
            return false;
    }
    return true;
}

/* An erasure from just before the claim may not have reached this node's catalog yet. */
static bool learn_erasures(const struct snapshot_writer *writer, struct error *err) {
    json_auto_t *rows = session_index_run(
        writer->index,
        "SELECT value AS id FROM json_each(?) LEFT JOIN sessions ON sessions.id = value"
        " WHERE erasure_json IS NULL",
        json_pack("[O?]", json_at(writer->head.content, "erased")), err);
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!session_document_refresh(writer->index, json_text_at(json_array_get(rows, i), "id"),
                                      err))
            return false;
    return rows != NULL;
}

static int64_t size_of(int dir_fd, const char *file) {
    struct stat status;
    return fstatat(dir_fd, file, &status, 0) == 0 ? status.st_size : 0;
}

/* The sessions that run need the disk more. */
static bool check_room(const struct data_folder *data, int64_t copied_bytes, struct error *err) {
    int64_t needed = 3 * copied_bytes;
    return file_free_bytes(data->fd) >= needed ||
           error_set(err, ERR_LIMIT, "that takes %lld MB of free space in the data folder",
                     (long long)needed / 1000000);
}

static json_t *send_copy(const struct snapshot_writer *writer, struct error *err) {
    const struct data_folder *data = writer->node->data;
    AUTO_FREE char *path = memory_format("%s/" SCRATCH, data->path);
    int64_t word_bytes = size_of(data->fd, WORD_FILE);
    bool with_words = word_bytes <= MOST_WORD_BYTES;
    int64_t bytes = size_of(data->fd, CATALOG_FILE) + (with_words ? word_bytes : 0);
    AUTO_FD int folder =
        check_room(data, bytes, err) ? file_make_folder(data->fd, SCRATCH, err) : -1;
    json_auto_t *sum = folder < 0 ? NULL : snapshot_copy_make(data->path, path, with_words, err);
    if (!sum)
        return NULL;
    struct mac_key secret;
    randombytes_buf(&secret, sizeof secret);
    json_auto_t *made =
        json_pack("{ss so si s{} sO sI}", "name", writer->name, "secret",
                  json_base64(&secret, sizeof secret), "schema", CATALOG_SCHEMA_VERSION, "sizes",
                  "sum", sum, "madeMs", (json_int_t)clock_wall_ms());
    for (size_t i = 0; i < (with_words ? COUNT(files) : 1); i++) {
        AUTO_FD int fd = file_open(folder, files[i], O_RDONLY, err);
        json_object_set_new(json_at(made, "sizes"), files[i],
                            json_integer(size_of(folder, files[i])));
        if (fd < 0 || !snapshot_head_put_file(writer->node, made, files[i], fd, err))
            return NULL;
    }
    return json_incref(made);
}

/* If no document has changed, the snapshot only gets a later time. */
static json_t *make_next(const struct snapshot_writer *writer, struct error *err) {
    const json_t *current = json_at(writer->head.content, "current");
    int64_t followed_ms;
    if (!session_index_get_progress(writer->index, "followedMs", &followed_ms, err) ||
        !learn_erasures(writer, err))
        return NULL;
    json_auto_t *sum = snapshot_copy_sum(writer->node->data->path, err);
    if (!sum)
        return NULL;
    bool is_same =
        json_equal(sum, json_at(current, "sum")) && !is_older(current, "madeMs", LIFE_MS);
    json_t *made = is_same ? json_deep_copy(current) : send_copy(writer, err);
    if (made)
        json_put(made, "followedMs", json_integer(followed_ms));
    return made;
}

/* The old snapshot goes even if there is no new one, because it has what retention has erased. */
static bool end_claim(void *user, json_t *content, struct error *err) {
    (void)err;
    const struct snapshot_writer *writer = user;
    if (!has_claim(writer, content))
        return true;
    snapshot_head_drop_current(content);
    if (writer->made && !json_at(content, "claim.isVoid")) {
        json_object_set(content, "current", writer->made);
        json_object_del(content, "droppedMs");
    }
    json_object_del(content, "claim");
    return true;
}

static bool remove_scratch(void *user, struct error *err) {
    return file_remove_tree(((struct snapshot_writer *)user)->node->data->fd, SCRATCH, err);
}

static bool make(void *user, struct error *err) {
    struct snapshot_writer *writer = user;
    struct error failure = {0};
    json_auto_t *made = writer->made = make_next(writer, &failure);
    bool is_removed = remove_scratch(writer, err);
    if (!snapshot_head_change(writer->node, end_claim, writer, &writer->head, err) ||
        !remove_unwanted(writer, err))
        return false;
    if (!made)
        *err = failure;
    return made && is_removed;
}

static void on_finished(void *user, const struct error *failure) {
    struct snapshot_writer *writer = user;
    bool is_awaited = json_at(writer->head.content, "droppedMs") &&
                      !is_older(writer->head.content, "droppedMs", LOOK_MS);
    bool is_soon = !failure && (writer->has_erasures || is_awaited);
    if (failure)
        log_error("cannot renew the catalog's snapshot, so new nodes may be slow to list "
                  "sessions: %s",
                  failure->message);
    if (writer->is_making) {
        catalog_scrub(writer->store->catalog);
        word_index_forget_erased(writer->store->words, NULL, NULL);
    }
    writer->is_looking = writer->is_making = false;
    session_index_emit(writer->index);
    timer_start(writer->look, is_soon ? SOON_MS : LOOK_MS / 2 + randombytes_uniform(LOOK_MS));
}

static void on_claim_tried(void *user, const struct error *failure) {
    struct snapshot_writer *writer = user;
    writer->is_making = !failure && has_claim(writer, writer->head.content);
    if (writer->is_making)
        workers_run(writer->workers, make, on_finished, writer);
    else
        on_finished(writer, failure);
}

static void on_look_due(void *user) {
    struct snapshot_writer *writer = user;
    if (catalog_lag_is_behind(writer->store->lag) || !word_index_file(writer->store->words)) {
        timer_start(writer->look, SOON_MS);
        return;
    }
    writer->is_looking = true;
    writer->has_erasures = false;
    workers_run(writer->workers, claim_if_due, on_claim_tried, writer);
}

static void on_rows_erased(void *user) {
    struct snapshot_writer *writer = user;
    if (!writer->is_making)
        catalog_scrub(writer->store->catalog);
    if (!writer->is_looking && !writer->has_erasures)
        timer_start(writer->look, SOON_MS);
    writer->has_erasures = true;
}

struct snapshot_writer *snapshot_writer_new(struct session_index *index,
                                            struct session_store *store) {
    static const struct session_index_events events = {.on_rows_erased = on_rows_erased};
    struct snapshot_writer *writer = memory_new(sizeof *writer);
    struct error err;
    *writer = (struct snapshot_writer){index, session_index_node(index), store,
                                       .workers = workers_new(store->loop, 1),
                                       .look = timer_new(store->loop, on_look_due, writer)};
    if (!remove_scratch(writer, &err))
        log_error("%s", err.message);
    session_index_subscribe(index, &events, writer);
    timer_start(writer->look, SOON_MS);
    return writer;
}
