#include "base/clock.h"
#include "base/memory.h"
#include "base/os/workers.h"
#include "base/text.h"
#include "orchestrator/data/search_terms.h"
#include "orchestrator/fleet/records/audit_shipping.h"
#include "orchestrator/fleet/records/cache.h"
#include "orchestrator/fleet/records/catalog_sync.h"
#include "orchestrator/fleet/records/evidence_transfer.h"
#include "orchestrator/fleet/records/lost_sessions.h"
#include "orchestrator/fleet/records/records.h"
#include "orchestrator/fleet/records/session_index.h"
#include "orchestrator/fleet/records/session_store_parts.h"
#include "orchestrator/fleet/records/upload_queue.h"
#include "orchestrator/s3/parallel_requests.h"

#define THREADS 6
#define PATIENCE_MS 10000
#define ASK_AGAIN_MS 250

bool archive_start(struct fleet *fleet, struct error *err) {
    uv_loop_t *loop = fleet->server->loop;
    struct archive *archive = fleet->archive = memory_new(sizeof *archive);
    archive->listing = session_index_new(fleet, err);
    archive->bags = archive->listing ? evidence_transfer_new(fleet, err) : NULL;
    if (!archive->bags)
        return false;
    archive->starts = workers_new(loop, THREADS);
    archive->asks = workers_new(loop, THREADS);
    archive->downloads = workers_new(loop, THREADS);
    archive->cache = cache_new(fleet);
    lost_sessions_start(fleet);
    return upload_queue_start(fleet, err) && catalog_sync_start(fleet, err) &&
           audit_shipping_start(fleet, err);
}

size_t archive_count_unsent(const struct fleet *fleet) {
    return upload_queue_count(fleet) + workers_pending(fleet->archive->starts) +
           audit_shipping_is_behind(fleet);
}

void archive_note_change(struct fleet *fleet, const char *id) {
    if (fleet)
        upload_queue_ask(fleet, id);
}

struct beginning {
    struct fleet *fleet;
    json_t *record;
    void (*on_done)(struct server *server, const char *id, const struct error *failure);
};

static bool found_record(void *user, json_t *content, struct error *err) {
    (void)err;
    const struct beginning *beginning = user;
    if (!json_object_size(content))
        json_object_update_new(
            content, json_pack("{ss ss sO so}", "node", beginning->fleet->node, "instance",
                               beginning->fleet->instance, "record", beginning->record, "facts",
                               search_terms_of_session(beginning->record, NULL)));
    return true;
}

static bool begin(void *user, struct error *err) {
    struct beginning *beginning = user;
    const char *id = json_text_at(beginning->record, "id");
    AUTO_DOCUMENT struct signed_document document = {0};
    return (session_index_do(beginning->fleet,
                             "INSERT OR IGNORE INTO archive (id, own, owed) VALUES (?, 1, 1)",
                             json_pack("[s]", id), err) &&
            records_change(beginning->fleet, id, found_record, beginning, &document, err)) ||
           error_prefix(err, "it could not be put on record in the bucket");
}

static void begun(void *user, const struct error *failure) {
    AUTO_FREE struct beginning *beginning = user;
    beginning->on_done(beginning->fleet->server, json_text_at(beginning->record, "id"), failure);
    json_decref(beginning->record);
}

void archive_begin(struct fleet *fleet, const json_t *record,
                   void (*on_done)(struct server *server, const char *id,
                                   const struct error *failure)) {
    struct beginning *beginning = memory_new(sizeof *beginning);
    *beginning = (struct beginning){fleet, json_deep_copy(record), on_done};
    workers_run(fleet->archive->starts, begin, begun, beginning);
}

struct look_up {
    struct fleet *fleet;
    json_t *ids, *doubtful;
    int64_t until_steady_ms;
    struct timer *again;
    bool has_read;
    struct error failure;
    void (*on_done)(void *user, bool in_bucket, const struct error *failure);
    void *user;
};

static void ask_catalog(void *user);

static bool refresh(void *fleet, json_t *id, struct error *err) {
    return records_refresh(fleet, json_string_value(id), err);
}

static bool read_doubtful(void *user, struct error *err) {
    struct look_up *look_up = user;
    return parallel_requests_over(look_up->doubtful, refresh, look_up->fleet, err);
}

static void doubtful_read(void *user, const struct error *failure) {
    struct look_up *look_up = user;
    upload_queue_take_news(look_up->fleet);
    look_up->has_read = true;
    if (failure)
        error_set(&look_up->failure, failure->kind == ERR_UNAVAILABLE ? failure->kind : ERR_SYSTEM,
                  "cannot look for the session in the bucket: %s", failure->message);
    ask_catalog(look_up);
}

/* `rows` are those that are not in the bucket. */
static void catalog_asked(void *user, json_t *rows, const struct error *failure) {
    struct look_up *look_up = user;
    bool unknown = false, awaited = false;
    json_array_clear(look_up->doubtful);
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        if (json_int_or(row, "own", 0) || !text_is_name(json_text_at(row, "id")))
            continue;
        json_array_append_new(look_up->doubtful, json_deep_copy(json_at(row, "id")));
        unknown |= !json_int_or(row, "known", 0);
        awaited |= json_int_or(row, "known", 0) && !json_int_or(row, "lost", 0);
    }
    if (json_array_size(look_up->doubtful) && !look_up->has_read) {
        workers_run(look_up->fleet->archive->asks, read_doubtful, doubtful_read, look_up);
        return;
    }
    if (awaited && !look_up->failure.kind && clock_steady_ms() < look_up->until_steady_ms) {
        look_up->has_read = false;
        timer_start(look_up->again, ASK_AGAIN_MS);
        return;
    }
    if (!failure && unknown && look_up->failure.kind)
        failure = &look_up->failure;
    look_up->on_done(look_up->user, rows && !json_array_size(rows), failure);
    timer_free(look_up->again);
    json_decref(look_up->ids);
    json_decref(look_up->doubtful);
    free(look_up);
}

static void ask_catalog(void *user) {
    struct look_up *look_up = user;
    catalog_run(look_up->fleet->server->catalog,
                "SELECT DISTINCT value AS id, number IS NOT NULL AS known, lost,"
                " number IS NOT NULL AND own IS NOT 0 AS own FROM json_each(?)"
                " LEFT JOIN sessions ON sessions.id = value LEFT JOIN archive ON archive.id = value"
                " WHERE stored IS NOT 1 OR number IS NULL",
                json_pack("[O]", look_up->ids), catalog_asked, look_up);
}

/* Takes `ids`. */
static struct look_up *start_look_up(struct fleet *fleet, json_t *ids, int64_t patience_ms,
                                     void (*on_done)(void *user, bool in_bucket,
                                                     const struct error *failure),
                                     void *user) {
    struct look_up *look_up = memory_new(sizeof *look_up);
    *look_up = (struct look_up){.fleet = fleet,
                                .ids = ids,
                                .doubtful = json_array(),
                                .until_steady_ms = clock_steady_ms() + patience_ms,
                                .again = timer_new(fleet->server->loop, ask_catalog, look_up),
                                .on_done = on_done,
                                .user = user};
    ask_catalog(look_up);
    return look_up;
}

void archive_look_up(struct fleet *fleet, const char *id,
                     void (*on_done)(void *user, bool in_bucket, const struct error *failure),
                     void *user) {
    start_look_up(fleet, json_pack("[o]", json_clean(id)), 0, on_done, user);
}

void archive_recall(struct fleet *fleet, const char *id,
                    void (*on_done)(void *user, bool in_bucket, const struct error *failure),
                    void *user) {
    start_look_up(fleet, json_pack("[o]", json_clean(id)), 0, on_done, user)->has_read = true;
}

void archive_look_up_all(struct fleet *fleet, const json_t *ids,
                         void (*on_done)(void *user, bool in_bucket, const struct error *failure),
                         void *user) {
    start_look_up(fleet, json_deep_copy(ids), PATIENCE_MS, on_done, user);
}

struct refreshing {
    struct fleet *fleet;
    char id[TEXT_NAME_SIZE];
    void (*on_done)(void *user, const struct error *failure);
    void *user;
};

static bool read_record(void *user, struct error *err) {
    const struct refreshing *refreshing = user;
    return records_refresh(refreshing->fleet, refreshing->id, err);
}

static void record_read(void *user, const struct error *failure) {
    AUTO_FREE struct refreshing *refreshing = user;
    upload_queue_take_news(refreshing->fleet);
    refreshing->on_done(refreshing->user, failure);
}

void archive_refresh(struct fleet *fleet, const char *id,
                     void (*on_done)(void *user, const struct error *failure), void *user) {
    struct refreshing *refreshing = memory_new(sizeof *refreshing);
    *refreshing = (struct refreshing){fleet, .on_done = on_done, .user = user};
    TEXT_SET(refreshing->id, id);
    workers_run(fleet->archive->asks, read_record, record_read, refreshing);
}
