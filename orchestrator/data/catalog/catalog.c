#include "orchestrator/data/catalog/catalog.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/loop.h"
#include "base/text.h"

#include <sqlite3.h>

#define REMEDY "restore a backup, or run `vitrine catalog rebuild` while the server is stopped"

/* Step N takes the schema from version N to N + 1. A released step never changes. */
static const char *const migrations[CATALOG_SCHEMA_VERSION] = {
    "CREATE TABLE keys (name TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, role TEXT NOT NULL,"
    "  identities_json TEXT NOT NULL, created_at TEXT NOT NULL, revoked_at TEXT, issuer TEXT);"
    "CREATE TABLE identities (name TEXT PRIMARY KEY, policy_json TEXT, secrets_json TEXT NOT NULL, "
    "applied_json TEXT);"
    "CREATE TABLE sessions (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,"
    "  identity TEXT NOT NULL, key_name TEXT NOT NULL, status TEXT NOT NULL,"
    "  created_at TEXT NOT NULL, sealed INTEGER NOT NULL, record_json TEXT NOT NULL,"
    "  policy_json TEXT, retain_until TEXT, hold_json TEXT, erasure_json TEXT,"
    "  erased INTEGER NOT NULL DEFAULT 0);"
    "CREATE INDEX sessions_unsealed ON sessions (number) WHERE NOT sealed;"
    "CREATE INDEX sessions_brief ON sessions (number, identity, key_name, status, created_at);"
    "CREATE INDEX sessions_retained ON sessions (retain_until) WHERE NOT erased;"
    "CREATE INDEX sessions_erasing ON sessions (number) WHERE erasure_json IS NOT NULL AND NOT "
    "erased;"
    "CREATE TABLE facts (fact TEXT, number INTEGER, PRIMARY KEY (fact, number)) WITHOUT ROWID;"
    "CREATE INDEX facts_of_session ON facts (number);",
    "CREATE TABLE deliveries (number INTEGER PRIMARY KEY, endpoint TEXT NOT NULL, id TEXT NOT NULL,"
    "  body TEXT NOT NULL, attempts INTEGER NOT NULL, due_ms INTEGER NOT NULL);"
    "CREATE INDEX deliveries_due ON deliveries (endpoint, due_ms, number);",
    /* See fleet/records/session_index.h. */
    "CREATE TABLE archive (id TEXT PRIMARY KEY, node TEXT, instance TEXT, own INTEGER NOT NULL,"
    "  stored INTEGER NOT NULL DEFAULT 0, lost INTEGER NOT NULL DEFAULT 0, revision INTEGER,"
    "  etag TEXT, owed INTEGER NOT NULL DEFAULT 0, cached_bytes INTEGER, used_ms INTEGER);"
    "CREATE INDEX archive_at_risk ON archive (instance, lost, node) WHERE NOT stored AND NOT own;"
    "CREATE INDEX archive_cached ON archive (used_ms, cached_bytes) WHERE cached_bytes IS NOT NULL;"
    "CREATE TABLE progress (name TEXT PRIMARY KEY, value INTEGER NOT NULL);",
    /* See catalog_migration.h. From this version on, hold_json is an array; see data/holds.h. */
    "ALTER TABLE sessions ADD COLUMN stamp_json TEXT;"
    "CREATE INDEX sessions_unstamped ON sessions (number) WHERE stamp_json IS NOT NULL AND"
    "  stamp_json ->> 'token' IS NULL AND erasure_json IS NULL;"
    "REPLACE INTO progress SELECT 'upgrade', 1 FROM sessions LIMIT 1;",
    "ALTER TABLE sessions ADD COLUMN review_json TEXT;"
    "CREATE INDEX sessions_reviewed ON sessions (review_json ->> 'verdict')"
    "  WHERE review_json IS NOT NULL;"
    "CREATE INDEX sessions_of_identity ON sessions (identity);"
    "CREATE INDEX sessions_erased ON sessions (number) WHERE erasure_json IS NOT NULL;"
    "ALTER TABLE identities ADD COLUMN pause_json TEXT;",
};

/* One statement, or a transaction. At most one of the callbacks is set. */
struct turn {
    struct catalog *catalog;
    char *sql;
    json_t *parameters, *rows;
    catalog_work_fn *work;
    bool is_unsynced;
    result_fn *on_rows;
    done_fn *on_done;
    void *user;
};

struct catalog {
    struct serial *serial;
    sqlite3 *db;
    const char *begin; /* the statement that begins a transaction */
};

static bool fail(sqlite3 *db, struct error *err) {
    bool damaged = sqlite3_errcode(db) == SQLITE_CORRUPT || sqlite3_errcode(db) == SQLITE_NOTADB;
    return error_set(err, sqlite3_errcode(db) == SQLITE_FULL ? ERR_UNAVAILABLE : ERR_SYSTEM,
                     "catalog: %s%s", sqlite3_errmsg(db), damaged ? "; " REMEDY : "");
}

static int bind_value(sqlite3_stmt *statement, int index, const json_t *value) {
    if (json_is_string(value))
        return sqlite3_bind_text(statement, index, json_string_value(value), -1, SQLITE_STATIC);
    if (json_is_integer(value) || json_is_boolean(value))
        return sqlite3_bind_int64(statement, index,
                                  json_integer_value(value) + json_is_true(value));
    if (json_is_null(value))
        return sqlite3_bind_null(statement, index);
    return sqlite3_bind_text(statement, index, json_compact(value), -1, free);
}

static json_t *read_row(sqlite3_stmt *statement) {
    json_t *row = json_object();
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *name = sqlite3_column_name(statement, i);
        int type = sqlite3_column_type(statement, i);
        const char *text =
            type == SQLITE_TEXT ? (const char *)sqlite3_column_text(statement, i) : NULL;
        bool is_json = text_ends(name, "_json");
        json_t *value = json_null();
        if (type == SQLITE_INTEGER)
            value = json_integer(sqlite3_column_int64(statement, i));
        else if (text)
            value = is_json ? json_loads(text, JSON_DECODE_ANY, NULL) : json_string(text);
        json_object_setn_new(row, name, strlen(name) - (is_json ? strlen("_json") : 0), value);
    }
    return row;
}

static json_t *execute(sqlite3 *db, const char *sql, const json_t *parameters, struct error *err) {
    sqlite3_stmt *statement = NULL;
    int status = sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    for (size_t i = 0; status == SQLITE_OK && i < json_array_size(parameters); i++)
        status = bind_value(statement, (int)i + 1, json_array_get(parameters, i));
    json_auto_t *rows = json_array();
    if (status == SQLITE_OK)
        while ((status = sqlite3_step(statement)) == SQLITE_ROW)
            json_array_append_new(rows, read_row(statement));
    if (status != SQLITE_DONE)
        fail(db, err);
    sqlite3_finalize(statement);
    return status == SQLITE_DONE ? json_incref(rows) : NULL;
}

json_t *catalog_run_now(struct catalog *catalog, const char *sql, json_t *parameters,
                        struct error *err) {
    json_t *rows = execute(catalog->db, sql, parameters, err);
    json_decref(parameters);
    return rows;
}

bool catalog_do_now(struct catalog *catalog, const char *sql, json_t *parameters,
                    struct error *err) {
    json_auto_t *rows = catalog_run_now(catalog, sql, parameters, err);
    return rows != NULL;
}

bool catalog_transact_now(struct catalog *catalog, catalog_work_fn *work, void *user,
                          struct error *err) {
    if (!catalog_do_now(catalog, catalog->begin, NULL, err))
        return false;
    if (work(user, catalog, err) && catalog_do_now(catalog, "COMMIT", NULL, err))
        return true;
    sqlite3_exec(catalog->db, "ROLLBACK", NULL, NULL, NULL);
    return false;
}

static bool take_turn(void *user, struct error *err) {
    struct turn *turn = user;
    sqlite3 *db = turn->catalog->db;
    sqlite3_exec(db,
                 turn->is_unsynced ? "PRAGMA synchronous = NORMAL" : "PRAGMA synchronous = FULL",
                 NULL, NULL, NULL);
    if (turn->work)
        return catalog_transact_now(turn->catalog, turn->work, turn->user, err);
    turn->rows = execute(db, turn->sql, turn->parameters, err);
    return turn->rows != NULL;
}

static void on_turn_taken(void *user, const struct error *failure) {
    AUTO_FREE struct turn *turn = user;
    if (turn->on_rows)
        turn->on_rows(turn->user, turn->rows, failure);
    else if (turn->on_done)
        turn->on_done(turn->user, failure);
    else if (failure)
        log_error("%s", failure->message);
    json_decref(turn->parameters);
    json_decref(turn->rows);
    free(turn->sql);
}

static void submit(struct catalog *catalog, const char *sql, json_t *parameters,
                   struct turn asked) {
    struct turn *turn = memory_new(sizeof *turn);
    *turn = asked;
    turn->catalog = catalog;
    turn->sql = sql ? memory_text(sql) : NULL;
    turn->parameters = json_deep_copy(parameters); /* the caller may change the values meanwhile */
    json_decref(parameters);
    serial_run(catalog->serial, take_turn, on_turn_taken, turn);
}

void catalog_run(struct catalog *catalog, const char *sql, json_t *parameters, result_fn *on_rows,
                 void *user) {
    submit(catalog, sql, parameters, (struct turn){.on_rows = on_rows, .user = user});
}

void catalog_do(struct catalog *catalog, const char *sql, json_t *parameters, done_fn *on_done,
                void *user) {
    submit(catalog, sql, parameters, (struct turn){.on_done = on_done, .user = user});
}

void catalog_run_unsynced(struct catalog *catalog, const char *sql, json_t *parameters,
                          result_fn *on_rows, void *user) {
    submit(catalog, sql, parameters,
           (struct turn){.is_unsynced = true, .on_rows = on_rows, .user = user});
}

void catalog_do_unsynced(struct catalog *catalog, const char *sql, json_t *parameters,
                         done_fn *on_done, void *user) {
    submit(catalog, sql, parameters,
           (struct turn){.is_unsynced = true, .on_done = on_done, .user = user});
}

void catalog_transact(struct catalog *catalog, catalog_work_fn *work, done_fn *on_done,
                      void *user) {
    submit(catalog, NULL, NULL, (struct turn){.work = work, .on_done = on_done, .user = user});
}

void catalog_scrub(struct catalog *catalog) {
    catalog_do(catalog, "PRAGMA wal_checkpoint(TRUNCATE)", NULL, NULL, NULL);
}

static bool fail_as_lost(struct error *err) {
    return error_set(err, ERR_CONFLICT,
                     "it is missing or empty, though this data folder has been used; " REMEDY);
}

static bool migrate(sqlite3 *db, bool may_be_new, struct error *err) {
    json_auto_t *rows = execute(db, "PRAGMA user_version", NULL, err);
    if (!rows)
        return false;
    int64_t version = json_int_or(json_array_get(rows, 0), "user_version", 0);
    if (!version && !may_be_new)
        return fail_as_lost(err);
    if (version < 0 || version > CATALOG_SCHEMA_VERSION)
        return error_set(err, ERR_CONFLICT,
                         "its schema has version %lld, and this Vitrine knows up to %d; upgrade it",
                         (long long)version, CATALOG_SCHEMA_VERSION);
    if (sqlite3_exec(db, "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON", NULL, NULL,
                     NULL) != SQLITE_OK)
        return fail(db, err);
    for (; version < CATALOG_SCHEMA_VERSION; version++) {
        AUTO_FREE char *step = memory_format("BEGIN; %s PRAGMA user_version = %lld; COMMIT;",
                                             migrations[version], (long long)version + 1);
        if (sqlite3_exec(db, step, NULL, NULL, NULL) != SQLITE_OK)
            return fail(db, err);
    }
    return true;
}

struct catalog *catalog_open(uv_loop_t *loop, const char *folder, const char *name, bool may_be_new,
                             struct error *err) {
    AUTO_FREE char *path = memory_format("%s/%s", folder, name);
    struct catalog *catalog = memory_new(sizeof *catalog);
    *catalog = (struct catalog){.serial = serial_new(loop), .begin = "BEGIN IMMEDIATE"};
    if (!may_be_new && access(path, F_OK) < 0) /* opening would drop its write-ahead log */
        fail_as_lost(err);
    else if (sqlite3_open(path, &catalog->db) != SQLITE_OK)
        fail(catalog->db, err);
    else if (sqlite3_busy_timeout(catalog->db, 5000) == SQLITE_OK &&
             migrate(catalog->db, may_be_new, err))
        return catalog;
    error_prefix(err, "%s", path);
    catalog_close(catalog);
    return NULL;
}

/* Its transactions are deferred, so that they do not hold up the databases that are attached. */
struct catalog *catalog_adopt(uv_loop_t *loop, sqlite3 *db) {
    struct catalog *catalog = memory_new(sizeof *catalog);
    *catalog = (struct catalog){serial_new(loop), db, "BEGIN"};
    return catalog;
}

void catalog_close(struct catalog *catalog) {
    if (!catalog)
        return;
    sqlite3_close(catalog->db);
    serial_free(catalog->serial);
    free(catalog);
}

/* SQLite holds no lock on this file, so closing it drops none. */
bool catalog_flush(int data_fd, struct error *err) {
    return file_sync(data_fd, CATALOG_FILE "-wal", 0, err) || err->kind == ERR_NOT_FOUND;
}

bool catalog_copy(const char *data_folder, const char *to_folder, struct error *err) {
    return catalog_copy_file(data_folder, to_folder, CATALOG_FILE, err);
}

bool catalog_copy_file(const char *data_folder, const char *to_folder, const char *name,
                       struct error *err) {
    AUTO_FREE char *path = memory_format("%s/%s", data_folder, name);
    AUTO_FREE char *to = memory_format("%s/%s", to_folder, name);
    json_auto_t *parameters = json_pack("[o]", json_string_nocheck(to));
    sqlite3 *db = NULL;
    bool opened = sqlite3_open_v2(path, &db, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK &&
                  sqlite3_busy_timeout(db, 5000) == SQLITE_OK;
    unlink(to);
    json_auto_t *rows = opened ? execute(db, "VACUUM INTO ?", parameters, err) : NULL;
    if (!opened)
        fail(db, err);
    sqlite3_close(db);
    return rows != NULL;
}
