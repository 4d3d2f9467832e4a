#include "orchestrator/data/catalog/catalog_migration.h"

#include "base/logging.h"
#include "orchestrator/data/catalog/reindex.h"
#include "orchestrator/data/holds.h"

#define FLAG "FROM progress WHERE name = 'upgrade'"

struct upgrade {
    json_t *held; /* the rows that have a hold in the old form */
    struct audit_replay replay;
};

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

static bool write_upgrade(void *user, struct catalog *catalog, struct error *err) {
    const struct upgrade *upgrade = user;
    return restore_holds(catalog, upgrade->held, upgrade->replay.holds, err) &&
           reindex_stamps(catalog, &upgrade->replay, err) &&
           catalog_do_now(catalog, "DELETE " FLAG, NULL, err);
}

bool catalog_migration_finish(struct catalog *catalog, const struct settings *settings,
                              struct error *err) {
    json_auto_t *due = catalog_run_now(catalog, "SELECT 1 " FLAG, NULL, err);
    if (!json_array_size(due))
        return due != NULL;
    json_auto_t *held = catalog_run_now(
        catalog, "SELECT id, hold_json FROM sessions WHERE json_type(hold_json) = 'object'", NULL,
        err);
    if (!held)
        return false;
    struct upgrade upgrade = {.held = held};
    if (json_array_size(held) || settings->timestamp_url) {
        log_info("reading the audit log once, for what an older catalog lacks");
        if (!audit_replay_read(&upgrade.replay, settings->data, err))
            log_error("a hold that a later one replaced may stay lost: %s", err->message);
    }
    bool ok = catalog_transact_now(catalog, write_upgrade, &upgrade, err);
    audit_replay_clear(&upgrade.replay);
    return ok;
}
