#include "orchestrator/data/catalog/word_file.h"

#include "base/memory.h"
#include "base/url.h"
#include "recorder/log/words.h"

#include <sqlite3.h>
#include <unistd.h>

/* Its number changes with the schema, and with what words_write gives. */
#define FORMAT "format_1"

static const char schema[] =
    "PRAGMA journal_mode = WAL; BEGIN;"
    "CREATE TABLE logs (number INTEGER PRIMARY KEY, id TEXT NOT NULL, moments TEXT NOT NULL, text "
    "TEXT NOT NULL);"
    "CREATE INDEX logs_brief ON logs (number, id);"
    "CREATE VIRTUAL TABLE words USING fts5(text, content = logs, content_rowid = number,"
    "  columnsize = 0, tokenize = \"" WORDS_TOKENIZER "\");"
    "CREATE TRIGGER added AFTER INSERT ON logs BEGIN"
    "  INSERT INTO words (rowid, text) VALUES (new.number, new.text); END;"
    "CREATE TRIGGER removed AFTER DELETE ON logs BEGIN"
    "  INSERT INTO words (words, rowid, text) VALUES ('delete', old.number, old.text); END;"
    "CREATE VIEW " FORMAT " AS SELECT 1; COMMIT;";

static struct span text_of(sqlite3_value *value) {
    return span_of((const char *)sqlite3_value_text(value));
}

static void first_hit(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    json_auto_t *hit = words_first_hit(text_of(values[0]), text_of(values[1]));
    if (hit)
        sqlite3_result_text(context, json_compact(hit), -1, free);
}

static bool run(sqlite3 *db, const char *sql) {
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static bool connect_to(const char *path, sqlite3 **db) {
    return sqlite3_open_v2(path, db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI,
                           NULL) == SQLITE_OK;
}

static bool open_or_make(const char *path, sqlite3 **db) {
    static const char *const endings[] = {"-wal", "-shm", ""};
    if (connect_to(path, db) && run(*db, "SELECT * FROM " FORMAT))
        return true;
    sqlite3_close(*db);
    for (size_t i = 0; i < COUNT(endings); i++) {
        AUTO_FREE char *file = memory_format("%s%s", path, endings[i]);
        unlink(file);
    }
    return connect_to(path, db) && run(*db, schema);
}

struct catalog *word_file_open(uv_loop_t *loop, const char *folder, struct error *err) {
    AUTO_FREE char *path = memory_format("%s/" WORD_FILE, folder);
    AUTO_BYTES struct bytes encoded = {.limit = 64 * KIB};
    if (!url_encode(span_of(folder), &encoded, err))
        return NULL;
    AUTO_FREE char *setup = memory_format("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON;"
                                          " ATTACH 'file:%s/" CATALOG_FILE "?mode=ro' AS catalog",
                                          encoded.data);
    sqlite3 *db = NULL;
    if (open_or_make(path, &db) && sqlite3_busy_timeout(db, 5000) == SQLITE_OK && run(db, setup) &&
        sqlite3_create_function(db, "first_hit", 2, SQLITE_UTF8, NULL, first_hit, NULL, NULL) ==
            SQLITE_OK)
        return catalog_adopt(loop, db);
    error_set(err, ERR_UNAVAILABLE, "cannot open " WORD_FILE ": %s", sqlite3_errmsg(db));
    sqlite3_close(db);
    return NULL;
}
