#include "orchestrator/store/session_store.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "orchestrator/data/catalog/reindex.h"
#include "orchestrator/data/catalog/search_terms.h"

#define FLUSH_DELAY_MS 1000

#define RECORD                                                                         \
    "json_set(record_json, '$.hold', json(hold_json), '$.erased', json(erasure_json)," \
    " '$.review', json(review_json),"                                                  \
    " '$.timestampMissing', json(iif(" SESSION_STORE_UNSTAMPED                         \
    ", 'true', 'false'))) AS record_json"
#define UNSEALED                                                                        \
    "SELECT id, record_json, policy_json, hold_json FROM sessions WHERE NOT sealed AND" \
    " NOT EXISTS (SELECT 1 FROM archive WHERE id = sessions.id AND NOT own) AND"        \
    " erasure_json IS NULL"
#define REVIEWED \
    "SELECT number FROM sessions INDEXED BY sessions_reviewed WHERE review_json IS NOT NULL"
#define RECORDS_OF_PAGE "SELECT " RECORD " FROM sessions WHERE number IN page ORDER BY number DESC"
/* The + keeps SQLite from running the match anew for each session of the page. */
#define HITS_OF_PAGE                                                                         \
    "SELECT " RECORD ", first_hit(highlight(words, 0, char(2), ''), moments) AS match_json"  \
    " FROM words CROSS JOIN logs ON logs.number = words.rowid"                               \
    " CROSS JOIN sessions USING (number, id)"                                                \
    " WHERE words MATCH ? AND +words.rowid IN page AND erasure_json IS NULL AND words.rowid" \
    " BETWEEN (SELECT min(number) FROM page) AND (SELECT max(number) FROM page)"             \
    " ORDER BY words.rowid DESC"
#define HAS_TERM "EXISTS (SELECT 1 FROM facts WHERE fact = ? AND number = found.number)"

bool session_store_flush(const struct session_store *store, struct error *err) {
    return catalog_flush(store->data->fd, err);
}

static bool flush_starts(void *user, struct error *err) {
    const struct session_store *store = user;
    return session_store_flush(store, err) &&
           file_sync(store->data->live_fd, ".", O_DIRECTORY, err);
}

static void on_flushed(void *user, const struct error *failure) {
    (void)user;
    if (failure)
        log_error("%s", failure->message);
}

/* A session starts without waiting for the disk. Its row and its folder's name follow here. */
static void on_flush_due(void *user) {
    struct session_store *store = user;
    job_run(store->loop, flush_starts, on_flushed, store);
}

void session_store_init(struct session_store *store, const struct session_store_ops *ops,
                        uv_loop_t *loop, const struct data_folder *data, struct catalog *catalog) {
    *store =
        (struct session_store){.ops = ops,
                               .loop = loop,
                               .data = data,
                               .catalog = catalog,
                               .flush = timer_new(loop, on_flush_due, store),
                               .words = word_index_new(loop, data->path, ops->open_log, store)};
}

void session_store_subscribe(struct session_store *store, const struct session_store_events *events,
                             void *user) {
    subscribers_add(&store->subscribers, events, user);
}

static void add_terms(struct session_store *store, const json_t *record, const json_t *sealed) {
    json_auto_t *terms = search_terms_of_session(record, sealed);
    if (json_array_size(terms))
        catalog_do_unsynced(store->catalog, SESSION_STORE_ADD_TERMS,
                            json_pack("[OO]", terms, json_at(record, "id")), NULL, NULL);
}

void session_store_insert_row(struct session_store *store, int64_t number, const json_t *record,
                              const json_t *policy, done_fn *on_done, void *user) {
    catalog_do_unsynced(
        store->catalog,
        "INSERT INTO sessions (number, id, identity, key_name, status, created_at, sealed,"
        " record_json, policy_json, retain_until) VALUES (" SESSION_STORE_FREE_NUMBER ","
        " ?2 ->> 'id', ?2 ->> 'identity', ?2 ->> 'key', 'PENDING', ?2 ->> 'createdAt', 0, ?2, ?3,"
        " ?2 ->> 'retainUntil')",
        json_pack("[o?OO?]", number ? json_integer(number) : NULL, record, policy), on_done, user);
    add_terms(store, record, NULL);
}

void session_store_update_row(struct session_store *store, const struct session_update *update,
                              done_fn *on_done, void *user) {
    const json_t *record = update->record;
    bool is_sealed = json_bool_or(record, "sealed", false);
    if (update->change == SESSION_STARTED)
        timer_ensure(store->flush, FLUSH_DELAY_MS);
    if (update->change == SESSION_ENDED || json_array_size(json_at(record, "flags")))
        add_terms(store, record, update->sealed);
    catalog_do_unsynced(
        store->catalog,
        "UPDATE sessions SET status = ?, sealed = ?, record_json = ?, policy_json = ? WHERE id = ?",
        json_pack("[ObOO?O]", json_at(record, "status"), is_sealed, record,
                  is_sealed ? NULL : update->policy, json_at(record, "id")),
        on_done, user);
}

void session_store_find_rows(struct session_store *store, const json_t *ids, result_fn *on_found,
                             void *user) {
    catalog_run(store->catalog,
                "SELECT DISTINCT asked.value AS id, " RECORD " FROM json_each(?) AS asked"
                " LEFT JOIN sessions ON sessions.id = asked.value",
                json_pack("[O]", ids), on_found, user);
}

json_t *session_store_recover(struct session_store *store, struct error *err) {
    if (!reindex_live(store->catalog, store->data->live_fd, err))
        return NULL;
    return catalog_run_now(store->catalog, UNSEALED, NULL, err);
}

void session_store_list_unsealed(struct session_store *store, result_fn *on_listed, void *user) {
    catalog_run(store->catalog, UNSEALED, NULL, on_listed, user);
}

bool session_store_was_used(const struct session_store *store, const char *id) {
    return reindex_was_used(store->data->live_fd, id);
}

void session_store_note_seal(struct session_store *store, const char *id, const char *sha256,
                             done_fn *on_done, void *user) {
    json_t *missing = sha256 ? json_pack("{ss}", "sha256", sha256) : NULL;
    catalog_do_unsynced(
        store->catalog,
        "UPDATE sessions SET stamp_json = ?1 WHERE id = ?2 AND stamp_json IS NOT ?1",
        json_pack("[o?s]", missing, id), on_done, user);
}

void session_store_find_timestamps(struct session_store *store, const json_t *ids,
                                   result_fn *on_found, void *user) {
    catalog_run(store->catalog,
                "SELECT id, stamp_json FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
                " AND stamp_json ->> 'token' IS NOT NULL",
                json_pack("[O]", ids), on_found, user);
}

struct query {
    struct bytes sql;
    json_t *parameters;
    struct session_store *store;
    bool has_words;
    result_fn *on_found;
    void *user;
};

static void on_all_ready(void *user, const struct error *failure) {
    AUTO_FREE struct query *query = user;
    const struct session_store *store = query->store;
    if (failure) {
        query->on_found(query->user, NULL, failure);
        json_decref(query->parameters);
    } else {
        catalog_run(query->has_words ? word_index_file(store->words) : store->catalog,
                    query->sql.data, query->parameters, query->on_found, query->user);
    }
    bytes_clear(&query->sql);
}

static void on_catalog_ready(void *user, const struct error *failure) {
    struct query *query = user;
    if (!failure && query->has_words)
        word_index_await(query->store->words, on_all_ready, query);
    else
        on_all_ready(query, failure);
}

/* Takes what is in `asked`. */
static void run_query(const struct query *asked, bool needs_every_session) {
    struct query *query = memcpy(memory_new(sizeof *query), asked, sizeof *query);
    if (needs_every_session && catalog_lag_is_behind(query->store->lag))
        catalog_lag_await(query->store->lag, on_catalog_ready, query);
    else
        on_catalog_ready(query, NULL);
}

/* Takes `value`, and does nothing if that is NULL. A value is always bound, never written into the
 * statement. */
static void add_clause(struct query *query, const char *clause, json_t *value) {
    struct error fits; /* the limit has room for every condition at once */
    if (!value)
        return;
    bytes_format(&query->sql, &fits, " %s", clause);
    json_array_append_new(query->parameters, value);
}

/* SQLite merges a narrow index with the first term's sessions, both in order, and reads only the
 * records of the page. */
void session_store_search(struct session_store *store, const struct session_filter *filter,
                          const char *owner, const json_t *identities, result_fn *on_found,
                          void *user) {
    struct query query = {{.limit = 16 * KIB},   json_array(), store,
                          filter->words != NULL, on_found,     user};
    struct error fits;
    bytes_format(&query.sql, &fits,
                 "WITH page AS MATERIALIZED (SELECT number FROM sessions AS found INDEXED BY "
                 "sessions_brief WHERE 1");
    add_clause(&query, "AND identity = ?", json_string(filter->identity));
    add_clause(&query, "AND key_name = ?", json_string(filter->key));
    add_clause(&query, "AND status = ?", json_string(filter->status));
    add_clause(&query, "AND created_at >= ?", json_string(filter->since));
    add_clause(&query, "AND created_at <= ?", json_string(filter->until));
    add_clause(&query, "AND number < (SELECT number FROM sessions WHERE id = ?)",
               json_string(filter->before));
    add_clause(&query, "AND key_name = ?", json_string(owner));
    if (json_array_size(identities))
        add_clause(&query, "AND identity IN (SELECT value FROM json_each(?))",
                   json_deep_copy(identities));
    if (text_equals(filter->review, SESSION_FILTER_PENDING))
        bytes_format(&query.sql, &fits, " AND number NOT IN (" REVIEWED ")");
    else
        add_clause(&query, "AND number IN (" REVIEWED " AND review_json ->> 'verdict' = ?)",
                   json_string(filter->review));
    for (size_t i = 0; i < json_array_size(filter->absent_terms); i++)
        add_clause(&query, "AND NOT " HAS_TERM,
                   json_incref(json_array_get(filter->absent_terms, i)));
    for (size_t i = 0; i < json_array_size(filter->terms); i++)
        add_clause(&query,
                   i ? "AND " HAS_TERM
                     : "INTERSECT SELECT number FROM facts AS found WHERE fact = ?",
                   json_incref(json_array_get(filter->terms, i)));
    add_clause(&query, "INTERSECT SELECT rowid FROM words WHERE words MATCH ?",
               json_string(filter->words));
    bytes_format(&query.sql, &fits, " ORDER BY 1 DESC LIMIT %d) %s", (int)filter->limit,
                 filter->words ? "" : RECORDS_OF_PAGE);
    add_clause(&query, HITS_OF_PAGE, json_string(filter->words));
    run_query(&query,
              !text_equals(filter->status, "RUNNING") && !text_equals(filter->status, "PENDING"));
}

void session_store_sum_usage(struct session_store *store, const char *identity, const char *key,
                             result_fn *on_summed, void *user) {
    struct query query = {
        {.limit = KIB}, json_pack("[ss?]", identity, key), store, false, on_summed, user};
    struct error fits;
    bytes_format(&query.sql, &fits,
                 "SELECT count(*) AS sessions, CAST(total(iif(status = 'RUNNING',"
                 "  (julianday() - julianday(record_json ->> '$.startedAt')) * 86400000,"
                 "  record_json ->> '$.usage.durationMs')) AS INTEGER) AS durationMs,"
                 " CAST(total((record_json ->> '$.usage.bytesSent') +"
                 "  (record_json ->> '$.usage.bytesReceived')) AS INTEGER) AS proxyBytes "
                 "FROM sessions INDEXED BY sessions_brief "
                 "WHERE identity = ?1 AND key_name = coalesce(?2, key_name)");
    run_query(&query, true);
}

/* It looks at ten times `limit` sessions at most, so that a long run of empty ones costs little. */
void session_store_sum_history(struct session_store *store, const char *identity, int limit,
                               result_fn *on_summed, void *user) {
    catalog_run(
        store->catalog,
        "WITH history AS MATERIALIZED (SELECT number, record_json -> '$.usage' AS usage FROM"
        "  (SELECT number FROM sessions INDEXED BY sessions_of_identity WHERE identity = ?1"
        "   ORDER BY number DESC LIMIT 10 * ?2) AS found"
        "  CROSS JOIN facts USING (number) CROSS JOIN sessions USING (number)"
        "  WHERE fact = '" SEARCH_TERMS_HAS_HABITS "' AND erasure_json IS NULL AND coalesce("
        "   review_json ->> 'verdict' = 'fine', NOT json_array_length(record_json, '$.flags'))"
        "  LIMIT ?2)"
        " SELECT (SELECT json_group_array(json(usage)) FROM history) AS usages_json,"
        "  (SELECT json_group_array(json_object('habit', substr(fact, length(?3) + 1),"
        "    'sessions', sessions, 'example', example)) FROM"
        "   (SELECT fact, count(*) AS sessions, min(number) AS example FROM history"
        "    CROSS JOIN facts USING (number) WHERE fact GLOB ?3 || '*' GROUP BY fact)) AS "
        "habits_json",
        json_pack("[sis]", identity, limit, SEARCH_TERMS_HABIT), on_summed, user);
}
