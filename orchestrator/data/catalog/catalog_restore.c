#include "orchestrator/data/catalog/catalog_restore.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/data/catalog/reindex.h"
#include "recorder/evidence/audit_check.h"

struct restoring {
    const struct audit_replay *history;
    const struct data_folder *data; /* NULL for a backup */
    int sessions_fd;
    json_t *unreadable;
};

/* A policy too long for the audit log comes back as one that allows nothing. */
static bool add_identities(struct catalog *catalog, const struct audit_replay *history,
                           struct error *err) {
    const char *name;
    json_t *entry;
    json_object_foreach (history->policies, name, entry) {
        json_t *policy = json_incref(json_at(entry, "policy"))
                             ?: json_pack("{ss s{s[]}}", "name", name, "egress", "allow");
        json_t *time = json_at(entry, "policy") ? json_incref(json_at(entry, "time"))
                                                : json_string(clock_format(clock_wall_ms()).text);
        if (!catalog_do_now(
                catalog, "INSERT INTO identities VALUES (?, ?, '{}', ?, NULL)",
                json_pack("[so{sO* so}]", name, policy, "key", json_at(entry, "key"), "time", time),
                err))
            return false;
    }
    return true;
}

/* The built-in identity can be paused without having a row. */
static bool add_pauses(struct catalog *catalog, const struct audit_replay *history,
                       struct error *err) {
    const char *name;
    json_t *entry;
    json_object_foreach (history->pauses, name, entry) {
        json_t *pause =
            json_pack("{si sO* sO* sO*}", "count", 1, "key", json_at(entry, "key"), "time",
                      json_at(entry, "time"), "reason", json_at(entry, "reason"));
        if (!catalog_do_now(catalog,
                            "INSERT INTO identities VALUES (?1, NULL, '{}', NULL, ?2)"
                            " ON CONFLICT DO UPDATE SET pause_json = ?2",
                            json_pack("[so]", name, pause), err))
            return false;
    }
    return true;
}

/* Keys come back as revoked, so that their names stay taken. Only admin.key is known in full. */
static bool add_keys(struct catalog *catalog, const struct audit_replay *history, int data_fd,
                     struct error *err) {
    AUTO_BYTES struct bytes admin = {.limit = KIB};
    bool has_admin = file_read(data_fd, DATA_ADMIN_KEY, &admin, err) && admin.len;
    const char *name;
    json_t *entry;
    json_object_foreach (history->keys, name, entry) {
        bool is_admin = text_equals(name, "admin");
        json_auto_t *hash = is_admin ? json_string(crypto_digest(span_trim(bytes_span(&admin))).hex)
                                     : json_sprintf("lost %s", name);
        if ((!is_admin || has_admin) &&
            !catalog_do_now(catalog, "INSERT INTO keys VALUES (?, ?, ?, ?, ?, ?, ?)",
                            json_pack("[sOOOOs?O?]", name, hash, json_at(entry, "role"),
                                      json_at(entry, "identities"), json_at(entry, "time"),
                                      is_admin ? NULL : clock_format(clock_wall_ms()).text,
                                      json_at(entry, "key")),
                            err))
            return false;
    }
    return true;
}

static bool fill(void *user, struct catalog *catalog, struct error *err) {
    const struct restoring *restoring = user;
    const struct audit_replay *history = restoring->history;
    if (!add_identities(catalog, history, err) || !add_pauses(catalog, history, err) ||
        !add_keys(catalog, history, restoring->data->fd, err))
        return false;
    return reindex_live(catalog, restoring->data->live_fd, err) &&
           reindex_sealed(catalog, restoring->sessions_fd, history, restoring->unreadable, err);
}

bool catalog_restore_rebuild(const struct data_folder *data, const char *name,
                             const struct audit_replay *history, json_t *unreadable,
                             struct error *err) {
    struct restoring restoring = {history, data, data->sessions_fd, unreadable};
    struct catalog *catalog = catalog_open(NULL, data->path, name, true, err);
    bool ok = catalog && catalog_transact_now(catalog, fill, &restoring, err) &&
              catalog_do_now(catalog, "PRAGMA journal_mode = DELETE", NULL, err);
    catalog_close(catalog);
    return ok;
}

static bool align(void *user, struct catalog *catalog, struct error *err) {
    static const char drop_terms[] =
        "DELETE FROM facts WHERE number IN (SELECT number FROM sessions WHERE NOT sealed)";
    const struct restoring *restoring = user;
    return reindex_sealed(catalog, restoring->sessions_fd, restoring->history,
                          restoring->unreadable, err) &&
           catalog_do_now(catalog, drop_terms, NULL, err) &&
           catalog_do_now(catalog, "DELETE FROM sessions WHERE NOT sealed", NULL, err);
}

bool catalog_restore_align(const char *path, int folder, const struct audit_replay *history,
                           struct error *err) {
    AUTO_FD int sessions_fd = file_make_folder(folder, AUDIT_SESSIONS, err);
    if (sessions_fd < 0)
        return false;
    json_auto_t *unreadable = json_array(); /* the check of the backup reports these */
    struct restoring restoring = {history, NULL, sessions_fd, unreadable};
    struct catalog *catalog = catalog_open(NULL, path, CATALOG_FILE, false, err);
    bool ok = catalog && catalog_transact_now(catalog, align, &restoring, err);
    catalog_close(catalog);
    return ok;
}
