#include "orchestrator/fleet/records/snapshot_copy.h"

#include "base/memory.h"
#include "orchestrator/data/catalog/word_file.h"

/* Deleted rows leave nothing in the file, because the catalog has secure_delete on. */
static const char *const cleaning[] = {
    "CREATE TEMP TABLE unsettled AS SELECT id FROM archive WHERE owed OR (own AND NOT stored)"
    " UNION SELECT id FROM sessions JOIN archive USING (id) WHERE NOT sealed AND own"
    " UNION SELECT id FROM sessions WHERE id NOT IN (SELECT id FROM archive)",
    "DELETE FROM facts WHERE number IN (SELECT number FROM sessions WHERE id IN unsettled)",
    "DELETE FROM sessions WHERE id IN unsettled",
    "REPLACE INTO archive (id, own) SELECT id, 0 FROM unsettled",
    "UPDATE archive SET own = 0, cached_bytes = NULL, used_ms = NULL WHERE own OR used_ms NOT NULL"
    " OR cached_bytes NOT NULL",
    "DELETE FROM deliveries",
    "DELETE FROM keys",
    "DELETE FROM identities",
    "DELETE FROM progress WHERE name NOT IN ('scannedMs', 'missedMs', 'documentFormat')",
};

static bool clean_catalog(void *user, struct catalog *catalog, struct error *err) {
    (void)user;
    for (size_t i = 0; i < COUNT(cleaning); i++)
        if (!catalog_do_now(catalog, cleaning[i], NULL, err))
            return false;
    return true;
}

/* FTS5 only marks a row as deleted. Its words stay in the file until the index is merged anew. */
static bool clean_words(void *user, struct catalog *file, struct error *err) {
    (void)user;
    json_auto_t *deleted = catalog_run_now(
        file,
        "DELETE FROM logs WHERE number IN (SELECT number FROM logs INDEXED BY logs_brief EXCEPT"
        " SELECT number FROM sessions INDEXED BY sessions_brief UNION SELECT number FROM sessions"
        " WHERE erasure_json IS NOT NULL) RETURNING 1",
        NULL, err);
    if (!json_array_size(deleted))
        return deleted != NULL;
    return catalog_do_now(file, "INSERT INTO words (words) VALUES ('optimize')", NULL, err);
}

/* Takes `copy`, which may be NULL. Only its main file is sent, so nothing may stay in its log. */
static bool clean(struct catalog *copy, catalog_work_fn *work, struct error *err) {
    bool ok = copy && catalog_do_now(copy, "PRAGMA synchronous = OFF", NULL, err) &&
              catalog_transact_now(copy, work, NULL, err) &&
              catalog_do_now(copy, "PRAGMA main.wal_checkpoint(TRUNCATE)", NULL, err);
    catalog_close(copy);
    return ok;
}

json_t *snapshot_copy_sum(const char *folder, struct error *err) {
    struct catalog *catalog = catalog_open(NULL, folder, CATALOG_FILE, false, err);
    if (!catalog)
        return NULL;
    json_t *sum = catalog_run_now(
        catalog, "SELECT count(*) AS sessions, sum(revision) AS revisions FROM archive", NULL, err);
    catalog_close(catalog);
    return sum;
}

json_t *snapshot_copy_make(const char *data_folder, const char *to_folder, bool with_words,
                           struct error *err) {
    if (!catalog_copy_file(data_folder, to_folder, CATALOG_FILE, err))
        return NULL;
    json_auto_t *sum = snapshot_copy_sum(to_folder, err);
    bool ok =
        sum && clean(catalog_open(NULL, to_folder, CATALOG_FILE, false, err), clean_catalog, err);
    if (ok && with_words)
        ok = catalog_copy_file(data_folder, to_folder, WORD_FILE, err) &&
             clean(word_file_open(NULL, to_folder, err), clean_words, err);
    return ok ? json_incref(sum) : NULL;
}
