/* Any text, as a search, as a marked text, and as the tokens of links and providers. SQLite accepts
 * every query that is made from it, and no token passes. */
#include "orchestrator/oidc/id_token.h"
#include "orchestrator/server/access/link_token.h"
#include "recorder/log/words.h"
#include "tests/fuzz/fuzz.h"

#include <sqlite3.h>

static void run_query(const char *query) {
    static sqlite3 *db;
    if (!db) {
        assert(sqlite3_open(":memory:", &db) == SQLITE_OK);
        assert(
            sqlite3_exec(db,
                         "CREATE VIRTUAL TABLE words USING fts5(text, tokenize = \"" WORDS_TOKENIZER
                         "\")",
                         NULL, NULL, NULL) == SQLITE_OK);
    }
    char *sql = sqlite3_mprintf("SELECT 1 FROM words WHERE words MATCH %Q", query);
    assert(sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_free(sql);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span input = fuzz_input(data, size);
    struct error err;
    json_auto_t *typed = json_clean_span(input, 1000), *query = words_query(json_span(typed), &err);
    if (query)
        run_query(json_string_value(query));
    json_decref(words_first_hit(input, input));
    assert(!link_token_read(&(struct data_folder){0}, json_string_value(typed)));
    assert(!id_token_read(input, &(struct id_token_demands){0}, &err));
    return 0;
}
