#include "orchestrator/store/outbox.h"

#include "base/clock.h"
#include "base/memory.h"
#include "orchestrator/data/catalog/catalog.h"

struct outbox {
    struct catalog *catalog;
};

struct caller {
    done_fn *on_done;
    outbox_first_fn *on_found;
    void *user;
};

struct outbox *outbox_new(struct catalog *catalog) {
    struct outbox *outbox = memory_new(sizeof *outbox);
    outbox->catalog = catalog;
    return outbox;
}

void outbox_free(struct outbox *outbox) {
    free(outbox);
}

static void on_inserted(void *user, json_t *rows, const struct error *failure) {
    static const struct error full = {ERR_LIMIT, "too many wait for this endpoint"};
    AUTO_FREE struct caller *caller = user;
    if (!failure && !json_array_size(rows))
        failure = &full;
    caller->on_done(caller->user, failure);
}

void outbox_add(struct outbox *outbox, const char *endpoint, const char *id, const json_t *body,
                int limit, done_fn *on_done, void *user) {
    struct caller *caller = memory_new(sizeof *caller);
    *caller = (struct caller){.on_done = on_done, .user = user};
    catalog_run_unsynced(
        outbox->catalog,
        "INSERT INTO deliveries SELECT NULL, ?1, ?2, ?3, 0, ?4"
        " WHERE (SELECT count(*) FROM deliveries WHERE endpoint = ?1) < ?5 RETURNING number",
        json_pack("[ssOIi]", endpoint, id, body, (json_int_t)clock_wall_ms(), limit), on_inserted,
        caller);
}

static void on_selected(void *user, json_t *rows, const struct error *failure) {
    AUTO_FREE struct caller *caller = user;
    const json_t *row = json_array_get(rows, 0);
    struct delivery delivery = {.number = json_int_or(row, "number", 0),
                                .attempts = json_int_or(row, "attempts", 0),
                                .due_ms = json_int_or(row, "due_ms", 0),
                                .id = json_text_or(row, "id", ""),
                                .body = json_text_or(row, "body", "")};
    caller->on_found(caller->user, row ? &delivery : NULL, failure);
}

void outbox_first(struct outbox *outbox, const char *endpoint, outbox_first_fn *on_found,
                  void *user) {
    struct caller *caller = memory_new(sizeof *caller);
    *caller = (struct caller){.on_found = on_found, .user = user};
    catalog_run(outbox->catalog,
                "SELECT * FROM deliveries WHERE endpoint = ? ORDER BY due_ms, number LIMIT 1",
                json_pack("[s]", endpoint), on_selected, caller);
}

void outbox_postpone(struct outbox *outbox, int64_t number, int64_t due_ms, done_fn *on_done,
                     void *user) {
    catalog_do_unsynced(
        outbox->catalog,
        "UPDATE deliveries SET attempts = attempts + 1, due_ms = ? WHERE number = ?",
        json_pack("[II]", (json_int_t)due_ms, (json_int_t)number), on_done, user);
}

void outbox_remove(struct outbox *outbox, int64_t number, done_fn *on_done, void *user) {
    catalog_do_unsynced(outbox->catalog, "DELETE FROM deliveries WHERE number = ?",
                        json_pack("[I]", (json_int_t)number), on_done, user);
}

void outbox_keep_only(struct outbox *outbox, const json_t *endpoints) {
    catalog_do_unsynced(
        outbox->catalog,
        "DELETE FROM deliveries WHERE endpoint NOT IN (SELECT value FROM json_each(?))",
        json_pack("[O]", endpoints), NULL, NULL);
}
