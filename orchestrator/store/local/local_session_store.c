#include "orchestrator/store/local/local_session_store.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/store/local/local_erasure.h"
#include "orchestrator/store/record.h"
#include "recorder/evidence/bag.h"

/* Adds the hold ?2 unless it is there, or with null removes the one with the id ?1. */
#define CHANGE_HOLDS                                                                           \
    "UPDATE sessions SET hold_json = (SELECT nullif(json_group_array(json(value)), '[]') FROM" \
    " (SELECT value FROM json_each(hold_json) WHERE ?2 IS NOT NULL OR value ->> 'id' != ?1"    \
    " UNION ALL SELECT ?2 WHERE ?2 IS NOT NULL AND NOT EXISTS"                                 \
    " (SELECT 1 FROM json_each(hold_json) WHERE value ->> 'id' = ?1)))"                        \
    " WHERE id = ?3 AND erasure_json IS NULL RETURNING id, hold_json"

struct local_session_store {
    struct session_store store;
    struct audit_log *audit;
    const char *node;
};

struct row_change {
    struct session_store *store;
    done_fn *on_done;
    void *user;
};

static const struct error too_late = {ERR_CONFLICT, RECORD_BEING_ERASED};

static struct local_session_store *local_of(struct session_store *store) {
    return (struct local_session_store *)store;
}

static void create(struct session_store *store, const json_t *record, const json_t *policy,
                   done_fn *on_done, void *user) {
    session_store_insert_row(store, 0, record, policy, on_done, user);
}

static void find(struct session_store *store, const json_t *ids, enum session_find effort,
                 result_fn *on_found, void *user) {
    (void)effort;
    session_store_find_rows(store, ids, on_found, user);
}

/* Every session's folder is on this disk until the session is erased. */
static void open_files(struct session_store *store, const json_t *records, const bool *is_abandoned,
                       done_fn *on_open, void *user) {
    (void)records;
    (void)is_abandoned;
    callback_done(store->loop, on_open, user, NULL);
}

static void close_files(struct session_store *store, const json_t *records) {
    (void)store;
    (void)records;
}

static void open_log(void *store, const char *id, log_opened_fn *on_open, void *user) {
    AUTO_FREE char *path = memory_format("%s/" BAG_ACTIONS, id);
    struct error err;
    int fd = file_open(((struct session_store *)store)->data->sessions_fd, path, O_RDONLY, &err);
    on_open(user, fd, fd < 0 ? &err : NULL);
}

static void on_holds_written(void *user, json_t *rows, const struct error *failure) {
    AUTO_FREE struct row_change *change = user;
    const json_t *row = json_array_get(rows, 0);
    if (!row) {
        change->on_done(change->user, failure ?: &too_late);
        return;
    }
    SUBSCRIBERS_EMIT(&change->store->subscribers, session_store_events, on_holds_changed,
                     json_text_at(row, "id"), json_at(row, "hold"));
    change->on_done(change->user, NULL);
}

static void set_hold(struct session_store *store, const char *id, const json_t *hold, bool is_held,
                     done_fn *on_done, void *user) {
    struct row_change *change = memory_new(sizeof *change);
    *change = (struct row_change){store, on_done, user};
    catalog_run(store->catalog, CHANGE_HOLDS,
                json_pack("[OO?s]", json_at(hold, "id"), is_held ? hold : NULL, id),
                on_holds_written, change);
}

static void on_review_written(void *user, json_t *rows, const struct error *failure) {
    AUTO_FREE struct row_change *change = user;
    change->on_done(change->user, json_array_size(rows) ? NULL : failure ?: &too_late);
}

static void set_review(struct session_store *store, const char *id, const json_t *review,
                       done_fn *on_done, void *user) {
    struct row_change *change = memory_new(sizeof *change);
    *change = (struct row_change){store, on_done, user};
    catalog_run(
        store->catalog,
        "UPDATE sessions SET review_json = ? WHERE id = ? AND erasure_json IS NULL RETURNING id",
        json_pack("[Os]", review, id), on_review_written, change);
}

static void erase(struct session_store *store, const json_t *record, const json_t *why,
                  done_fn *on_done, void *user) {
    local_erasure_begin(store, local_of(store)->audit, json_text_at(record, "id"), why, on_done,
                        user);
}

static void expire(struct session_store *store, const json_t *why) {
    local_erasure_sweep(store, local_of(store)->audit, why);
}

static void list_unstamped(struct session_store *store, result_fn *on_listed, void *user) {
    catalog_run(store->catalog,
                "SELECT id, stamp_json FROM sessions WHERE " SESSION_STORE_UNSTAMPED
                " AND sealed ORDER BY random() LIMIT 1",
                NULL, on_listed, user);
}

static void set_timestamp(struct session_store *store, const char *id, const json_t *stamp,
                          done_fn *on_done, void *user) {
    catalog_do(store->catalog, "UPDATE sessions SET stamp_json = ? WHERE id = ?",
               json_pack("[Os]", stamp, id), on_done, user);
}

static void open_audit(struct session_store *store, const char *node, const char *instance,
                       result_fn *on_open, void *user) {
    static const struct error alone = {
        ERR_INVALID, "this server stands alone, and has only its own log; name no node"};
    bool is_own = !instance && (!node || text_equals(node, local_of(store)->node));
    callback_result(store->loop, on_open, user, json_object(), is_own ? NULL : &alone);
}

struct session_store *local_session_store_new(uv_loop_t *loop, const struct data_folder *data,
                                              struct catalog *catalog, struct audit_log *audit,
                                              const char *node) {
    static const struct session_store_ops ops = {
        .create = create,
        .update = session_store_update_row,
        .find = find,
        .open_files = open_files,
        .close_files = close_files,
        .open_log = open_log,
        .set_hold = set_hold,
        .set_review = set_review,
        .erase = erase,
        .expire = expire,
        .list_unstamped = list_unstamped,
        .set_timestamp = set_timestamp,
        .open_audit = open_audit,
    };
    struct local_session_store *local = memory_new(sizeof *local);
    *local = (struct local_session_store){.audit = audit, .node = node};
    session_store_init(&local->store, &ops, loop, data, catalog);
    return &local->store;
}
