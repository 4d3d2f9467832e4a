#include "orchestrator/store/local/local_erasure.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/data/holds.h"
#include "orchestrator/store/record.h"
#include "recorder/evidence/bag.h"

#define ERASABLE "sealed AND hold_json IS NULL AND erasure_json IS NULL"
#define COLUMNS "id, number, identity, erasure_json, record_json"

/* Works through the rows that are marked, one at a time. */
struct erasure {
    struct session_store *store;
    struct audit_log *audit;
    json_t *asked;    /* an array of the one id; NULL in a sweep */
    done_fn *on_done; /* NULL in a sweep */
    void *user;
    json_t *rows;
    const json_t *row;
    size_t next;
};

static void finish(struct erasure *erasure, const struct error *failure) {
    if (erasure->on_done)
        erasure->on_done(erasure->user, failure);
    else if (failure)
        log_error("%s: %s",
                  erasure->row ? "an erasure did not finish, and will be tried again" : "retention",
                  failure->message);
    if (erasure->row)
        catalog_scrub(erasure->store->catalog);
    json_decref(erasure->asked);
    json_decref(erasure->rows);
    free(erasure);
}

static void erase_next(struct erasure *erasure);

/* In a sweep, a session that cannot be erased holds up no other. It stays marked for the next. */
static void on_row_erased(void *user, const struct error *failure) {
    struct erasure *erasure = user;
    if (erasure->on_done) {
        finish(erasure, failure);
        return;
    }
    if (failure)
        log_error("session %s is not erased yet, which is tried again each hour: %s",
                  json_text_at(erasure->row, "id"), failure->message);
    erase_next(erasure);
}

static bool leave_stub(void *user, struct catalog *catalog, struct error *err) {
    const struct erasure *erasure = user;
    json_t *number = json_at(erasure->row, "number");
    return catalog_do_now(catalog, "DELETE FROM facts WHERE number = ?", json_pack("[O]", number),
                          err) &&
           catalog_do_now(catalog,
                          "UPDATE sessions SET record_json = ?, review_json = NULL, erased = 1 "
                          "WHERE number = ?",
                          json_pack("[oO]", record_stub(json_at(erasure->row, "record")), number),
                          err);
}

static void on_folder_removed(void *user, const struct error *failure) {
    struct erasure *erasure = user;
    if (failure)
        on_row_erased(erasure, failure);
    else
        catalog_transact(erasure->store->catalog, leave_stub, on_row_erased, erasure);
}

static bool remove_folder(void *user, struct error *err) {
    const struct erasure *erasure = user;
    int sessions_fd = erasure->store->data->sessions_fd;
    return audit_sync(erasure->audit, err) &&
           file_remove_tree(sessions_fd, json_text_at(erasure->row, "id"), err) &&
           file_sync(sessions_fd, ".", O_DIRECTORY, err);
}

static bool write_audit_entry(const struct erasure *erasure, struct error *err) {
    const json_t *row = erasure->row;
    AUTO_FREE char *path = memory_format("%s/" BAG_TAG_MANIFEST, json_text_at(row, "id"));
    AUTO_BYTES struct bytes manifest = {.limit = 4 * KIB};
    json_t *fields = json_pack("{sO sO sO}", "session", json_at(row, "id"), "identity",
                               json_at(row, "identity"), "reason", json_at(row, "erasure.reason"));
    if (file_read(erasure->store->data->sessions_fd, path, &manifest, err))
        json_put(fields, "sha256", json_string(crypto_digest(bytes_span(&manifest)).hex));
    return audit_write(erasure->audit, json_text_at(row, "erasure.key"), "erase", fields, err);
}

static void erase_next(struct erasure *erasure) {
    struct error err;
    if (erasure->next == json_array_size(erasure->rows)) {
        finish(erasure, NULL);
        return;
    }
    erasure->row = json_array_get(erasure->rows, erasure->next++);
    if (write_audit_entry(erasure, &err))
        job_run(erasure->store->loop, remove_folder, on_folder_removed, erasure);
    else
        finish(erasure, &err);
}

static void on_refusal_found(void *user, json_t *rows, const struct error *failure) {
    const json_t *record = json_at(json_array_get(rows, 0), "record");
    json_auto_t *holds = holds_read(json_at(record, "hold"));
    struct error err;
    if (record_check_not_erased(record, &err))
        holds_refuse_erasure(holds, &err);
    finish(user, failure ?: &err);
}

static void on_marked(void *user, json_t *rows, const struct error *failure) {
    struct erasure *erasure = user;
    erasure->rows = json_incref(rows);
    if (failure)
        finish(erasure, failure);
    else if (erasure->asked && !json_array_size(rows))
        session_store_find_rows(erasure->store, erasure->asked, on_refusal_found, erasure);
    else
        erase_next(erasure);
}

void local_erasure_begin(struct session_store *store, struct audit_log *audit, const char *id,
                         const json_t *why, done_fn *on_done, void *user) {
    struct erasure *erasure = memory_new(sizeof *erasure);
    *erasure = (struct erasure){.store = store,
                                .audit = audit,
                                .asked = json_pack("[s]", id),
                                .on_done = on_done,
                                .user = user};
    catalog_run(store->catalog,
                "UPDATE sessions SET erasure_json = ? WHERE id = ? AND " ERASABLE
                " RETURNING " COLUMNS,
                json_pack("[Os]", why, id), on_marked, erasure);
}

void local_erasure_sweep(struct session_store *store, struct audit_log *audit, const json_t *why) {
    struct erasure *erasure = memory_new(sizeof *erasure);
    *erasure = (struct erasure){.store = store, .audit = audit};
    catalog_do(
        store->catalog,
        "UPDATE sessions SET erasure_json = ? WHERE retain_until < ? AND NOT erased AND " ERASABLE,
        json_pack("[Os]", why, clock_format(clock_wall_ms()).text), NULL, NULL);
    catalog_run(store->catalog,
                "SELECT " COLUMNS
                " FROM sessions WHERE erasure_json IS NOT NULL AND NOT erased LIMIT 10000",
                NULL, on_marked, erasure);
}
