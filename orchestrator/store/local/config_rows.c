#include "orchestrator/store/local/config_rows.h"

#include "base/clock.h"
#include "base/memory.h"
#include "identity/policy/policy.h"
#include "orchestrator/store/admin_key.h"
#include "orchestrator/store/key_text.h"

static const char *const preparations[] = {
    /* A Vitrine that does not know these two tables can do without them, so they are no step of the
     * schema, and it still opens the catalog. */
    "CREATE TABLE IF NOT EXISTS sign_outs (key_name TEXT PRIMARY KEY, ended_json TEXT NOT NULL)",
    "CREATE TABLE IF NOT EXISTS deletions (identity TEXT PRIMARY KEY, key_name TEXT NOT NULL)",
    /* A rebuilt catalog has lost its sign-outs, so it gets another epoch, which ends every sign-in.
     */
    "INSERT OR IGNORE INTO progress VALUES ('signInEpoch', random())",
    /* Secrets without an identity would pass to the next one of that name. */
    "DELETE FROM identities WHERE policy_json IS NULL AND name != 'default'",
    /* A mark that could not be cleared must not take the profiles of a later identity. */
    "DELETE FROM deletions WHERE identity IN "
    "(SELECT name FROM identities WHERE policy_json IS NOT NULL)",
};

bool config_rows_provide_admin(struct catalog *catalog, const struct data_folder *data,
                               struct audit_log *audit, struct error *err) {
    json_auto_t *rows =
        catalog_run_now(catalog, "SELECT 1 FROM keys WHERE name = 'admin'", NULL, err);
    if (!rows)
        return false;
    if (json_array_size(rows) && faccessat(data->fd, DATA_ADMIN_KEY, F_OK, 0) == 0)
        return true;
    /* The row comes first: a crash between the two leaves no file, and the next start tries again.
     */
    struct key_text key = key_text_generate();
    json_t *values =
        json_pack("[ss]", crypto_digest(span_of(key.text)).hex, clock_format(clock_wall_ms()).text);
    return catalog_do_now(catalog,
                          "INSERT OR REPLACE INTO keys VALUES ('admin', ?, 'admin', '[]', ?, NULL, "
                          "NULL)",
                          values, err) &&
           admin_key_write(data, audit, key.text, err);
}

/* Puts each row into `table` under its column "name": the column `value`, or without one the whole
 * row. The config leaves out what is null. */
static bool load_table(struct catalog *catalog, const char *sql, const char *value, json_t *table,
                       struct error *err) {
    json_auto_t *rows = catalog_run_now(catalog, sql, NULL, err);
    json_t *row, *cell;
    const char *column;
    size_t index;
    void *next;
    json_array_foreach (rows, index, row) {
        json_object_foreach_safe (row, next, column, cell)
            if (json_is_null(cell))
                json_object_del(row, column);
        json_object_set(table, json_text_at(row, "name"), value ? json_at(row, value) : row);
    }
    return rows != NULL;
}

/* A newer Vitrine may have stored a rule that this one would not enforce, and a policy that is not
 * JSON comes back as missing. */
static bool check_policies(struct catalog *catalog, json_t *identities, struct error *err) {
    json_auto_t *rows = catalog_run_now(
        catalog, "SELECT name FROM identities WHERE policy_json IS NOT NULL", NULL, err);
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const char *name = json_text_or(row, "name", "");
        if (!policy_check(json_at(json_object_get(identities, name), "policy"), err))
            return error_prefix(err, "the stored identity %s", name);
    }
    return rows != NULL;
}

bool config_rows_load(struct catalog *catalog, json_t *content, json_t *deletions,
                      struct error *err) {
    const struct {
        const char *sql, *value;
        json_t *table;
    } loads[] = {
        {"SELECT name, hash, role, identities_json, issuer, created_at AS createdAt, "
         "revoked_at AS revokedAt FROM keys",
         NULL, json_at(content, "keys")},
        {"SELECT * FROM identities", NULL, json_at(content, "identities")},
        {"SELECT key_name AS name, ended_json FROM sign_outs", "ended",
         json_at(content, "signOuts")},
        {"SELECT name, value FROM progress WHERE name = 'signInEpoch'", "value", content},
        {"SELECT identity AS name, key_name FROM deletions", "key_name", deletions},
    };
    for (size_t i = 0; i < COUNT(preparations); i++)
        if (!catalog_do_now(catalog, preparations[i], NULL, err))
            return false;
    for (size_t i = 0; i < COUNT(loads); i++)
        if (!load_table(catalog, loads[i].sql, loads[i].value, loads[i].table, err))
            return false;
    return check_policies(catalog, json_at(content, "identities"), err);
}

/* A key that is not stored, such as the temporary one, may still have sign-outs. */
static bool store_key(struct catalog *catalog, const json_t *key, struct error *err) {
    if (!key)
        return true;
    json_t *values =
        json_pack("[OOOOOO?O?]", json_at(key, "name"), json_at(key, "hash"), json_at(key, "role"),
                  json_at(key, "identities"), json_at(key, "createdAt"), json_at(key, "revokedAt"),
                  json_at(key, "issuer"));
    return catalog_do_now(catalog,
                          "INSERT INTO keys VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) "
                          "ON CONFLICT (name) DO UPDATE SET revoked_at = ?6",
                          values, err);
}

static bool store_sign_outs(struct catalog *catalog, const char *key, json_t *ended,
                            struct error *err) {
    if (ended)
        return catalog_do_now(catalog, "REPLACE INTO sign_outs VALUES (?, ?)",
                              json_pack("[sO]", key, ended), err);
    return catalog_do_now(catalog, "DELETE FROM sign_outs WHERE key_name = ?",
                          json_pack("[s]", key), err);
}

/* An update keeps the row's place, and the API lists identities in the order of their rows. */
static bool store_identity(struct catalog *catalog, const char *name, const json_t *identity,
                           struct error *err) {
    json_t *values =
        json_pack("[sO?OO?O?]", name, json_at(identity, "policy"), json_at(identity, "secrets"),
                  json_at(identity, "applied"), json_at(identity, "pause"));
    return catalog_do_now(
        catalog,
        "INSERT INTO identities VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE "
        "SET policy_json = ?2, secrets_json = ?3, applied_json = ?4, pause_json = ?5",
        values, err);
}

static bool delete_identity(struct catalog *catalog, const char *name, const char *by,
                            struct error *err) {
    return catalog_do_now(catalog, "DELETE FROM identities WHERE name = ?", json_pack("[s]", name),
                          err) &&
           catalog_do_now(catalog, "REPLACE INTO deletions VALUES (?, ?)",
                          json_pack("[ss]", name, by), err);
}

bool config_rows_store(struct catalog *catalog, const json_t *excerpt,
                       const struct config_change *change, struct error *err) {
    if (change->key)
        return store_key(catalog, config_key(excerpt, change->key), err) &&
               store_sign_outs(catalog, change->key, config_sign_outs(excerpt, change->key), err);
    const json_t *identity = config_identity(excerpt, change->identity);
    if (identity)
        return store_identity(catalog, change->identity, identity, err);
    return delete_identity(catalog, change->identity, change->by, err);
}

void config_rows_finish_deletion(struct catalog *catalog, const char *identity, done_fn *on_done,
                                 void *user) {
    catalog_do(catalog, "DELETE FROM deletions WHERE identity = ?", json_pack("[s]", identity),
               on_done, user);
}
