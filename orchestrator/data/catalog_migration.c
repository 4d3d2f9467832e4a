#include "orchestrator/data/catalog_migration.h"

#include "base/logging.h"
#include "orchestrator/data/holds.h"
#include "orchestrator/data/reindex.h"

#define FLAG "FROM progress WHERE name = 'upgrade'"

/* The catalog's own hold stands, whatever the log says. */
static bool restore_holds(struct catalog *catalog, const json_t *rows, const json_t *logged,
                          struct error *err) {
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const char *id = json_text_at(row, "id");
        json_auto_t *holds = holds_read(json_object_get(logged, id));
        json_auto_t *kept = holds_make(json_at(row, "hold"));
        holds_remove(holds, json_text_at(kept, "id"));
        holds_add(holds, kept);
        if (!catalog_do_now(catalog, "UPDATE sessions SET hold_json = ? WHERE id = ?",
                            json_pack("[Os]", holds, id), err))
            return false;
    }
    return true;
}

/* A node's log has only the acts that came through that node, so there the bucket's word stands. */
bool catalog_migration_catalog(struct server *server, struct error *err) {
    struct catalog *catalog = server->catalog;
    json_auto_t *due = catalog_run_now(catalog, "SELECT 1 " FLAG, NULL, err);
    if (!json_array_size(due) || server->fleet)
        return due != NULL;
    json_auto_t *rows = catalog_run_now(
        catalog, "SELECT id, hold_json FROM sessions WHERE json_type(hold_json) = 'object'", NULL,
        err);
    AUTO_HISTORY struct audit_replay history = {0};
    if (rows && (json_array_size(rows) || json_text_at(server->settings, "timestampUrl"))) {
        log_info("reading the audit log once, to upgrade the catalog");
        if (!audit_replay_read(&history, json_text_at(server->settings, "data"), err))
            log_error("a hold that a later one replaced may stay lost: %s", err->message);
    }
    return rows && catalog_do_now(catalog, "BEGIN", NULL, err) &&
           restore_holds(catalog, rows, history.holds, err) &&
           reindex_stamps(catalog, &history, err) &&
           catalog_do_now(catalog, "DELETE " FLAG, NULL, err) &&
           catalog_do_now(catalog, "COMMIT", NULL, err);
}
