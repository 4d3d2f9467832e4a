#include "orchestrator/data/search.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/schema.h"
#include "base/text.h"
#include "identity/net/host.h"
#include "orchestrator/data/search_terms.h"
#include "orchestrator/server/access/keys.h"

#define METADATA "userMetadata."
#define MAX_FACTS 16
#define DAY_MS 86400000

static bool check_time(json_t *value, int64_t added_to_a_date_ms, struct error *err) {
    bool is_date;
    int64_t ms = clock_parse_typed(json_string_value(value), &is_date);
    if (ms < 0)
        return error_set(err, ERR_INVALID,
                         "write a date or a time with the year first, such as 2026-03-17 or "
                         "2026-03-17 09:30; it is in UTC unless it has an offset such as +01:00");
    return json_string_set(value, clock_format(ms + (is_date ? added_to_a_date_ms : 0)).text) == 0;
}

static bool check_since(json_t *value, struct error *err) {
    return check_time(value, 0, err);
}

static bool check_until(json_t *value, struct error *err) {
    return check_time(value, DAY_MS - 1, err);
}

static bool check_host(json_t *value, struct error *err) {
    struct host host;
    return host_parse(span_trim(json_span(value)), &host, err) &&
           json_string_set(value, host.name) == 0;
}

static const char *const statuses[] = {"PENDING",   "RUNNING", "COMPLETED",
                                       "TIMED_OUT", "ERROR",   NULL};
static const char *const flags[] = {"true", "false", NULL};

static const struct schema filter_fields[] = {
    {.key = "identity", .type = SCHEMA_TEXT},
    {.key = "key", .type = SCHEMA_TEXT},
    {.key = "status", .type = SCHEMA_TEXT, .choices = statuses},
    {.key = "since", .type = SCHEMA_TEXT, .check = check_since},
    {.key = "until", .type = SCHEMA_TEXT, .check = check_until},
    {.key = "host", .type = SCHEMA_TEXT, .check = check_host},
    {.key = "refused", .type = SCHEMA_TEXT, .choices = flags},
    {.key = METADATA "NAME", .type = SCHEMA_TEXT},
    {.key = "q", .type = SCHEMA_TEXT},
    {.key = "before", .type = SCHEMA_TEXT},
    {.key = "limit", .type = SCHEMA_TEXT},
    {0},
};

/* Values are always bound, never written into the statement. */
static const char *const conditions[][2] = {
    {"identity", "identity = ?"}, {"key", "key_name = ?"},
    {"status", "status = ?"},     {"since", "created_at >= ?"},
    {"until", "created_at <= ?"}, {"before", "number < (SELECT number FROM sessions WHERE id = ?)"},
};

#define HAS_FACT "EXISTS (SELECT 1 FROM facts WHERE fact = ? AND number = found.number)"

void search_index(struct server *server, const json_t *record, const json_t *sealed) {
    json_t *facts = search_terms_of_session(record, sealed);
    if (json_array_size(facts))
        catalog_run_unsynced(
            server->catalog,
            "INSERT OR IGNORE INTO facts SELECT value, number FROM sessions, json_each(?) "
            "WHERE sessions.id = ?",
            json_pack("[OO]", facts, json_object_get(record, "id")), NULL, NULL);
    json_decref(facts);
}

struct query {
    struct bytes sql;
    json_t *parameters;
};

static void add_clause(struct query *query, const char *joiner, const char *clause, json_t *value) {
    struct error err; /* the limit has room for every condition at once */
    bytes_format(&query->sql, &err, " %s %s", joiner, clause);
    json_array_append(query->parameters, value);
}

/* Browserbase's query: user_metadata['NAME']['INNER']:'VALUE'. */
static bool read_query(const json_t *query, json_t *facts, struct error *err) {
    static const char start[] = "user_metadata";
    AUTO_BYTES struct bytes path = {.limit = SEARCH_TERMS_MAX_PATH_BYTES};
    struct span rest = span_trim(json_span(query));
    bool ok = span_starts(rest, start);
    rest = span_from(rest, ok ? strlen(start) : 0);
    while (ok && span_starts(rest, "['")) {
        rest = span_from(rest, 2);
        struct span name = span_cut(&rest, '\'');
        ok = rest.data && span_starts(rest, "]") &&
             (!path.len || bytes_add(&path, SPAN("."), err)) && bytes_add(&path, name, err);
        rest = ok ? span_from(rest, 1) : rest;
    }
    if (!ok || !path.len || rest.len < 3 || !span_starts(rest, ":'") ||
        rest.data[rest.len - 1] != '\'' || span_contains(rest, "user_metadata["))
        return error_set(err, ERR_INVALID,
                         "q: write one condition, as user_metadata['NAME']:'VALUE' or "
                         "user_metadata['NAME']['INNER']:'VALUE', with up to %d bytes of names",
                         SEARCH_TERMS_MAX_PATH_BYTES);
    json_auto_t *value = json_stringn(rest.data + 2, rest.len - 3);
    json_array_append_new(facts, search_terms_of_metadata(path.data, value));
    return true;
}

/* Checks the filter, and moves what is asked of the table of facts to `facts`, the likely rarest
 * first. */
static bool read_filter(json_t *filter, json_t *facts, int64_t *limit, struct error *err) {
    static const struct schema shape = {.type = SCHEMA_OBJECT, .fields = filter_fields};
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe (filter, next, name, value) {
        if (!text_starts(name, METADATA))
            continue;
        json_array_append_new(facts, search_terms_of_metadata(name + strlen(METADATA), value));
        json_object_del(filter, name);
    }
    if (!schema_check(&shape, filter, err) ||
        (json_at(filter, "q") && !read_query(json_at(filter, "q"), facts, err)))
        return false;
    if (text_equals(json_text_at(filter, "refused"), "true"))
        json_array_append_new(facts, json_string("refused"));
    if (json_text_at(filter, "host"))
        json_array_append_new(facts, json_sprintf("host %s", json_text_at(filter, "host")));
    if (json_array_size(facts) > MAX_FACTS)
        return error_set(err, ERR_INVALID, "at most %d filters can be combined", MAX_FACTS);
    return !json_text_at(filter, "limit") ||
           text_to_number(json_span(json_at(filter, "limit")), 1, SEARCH_MAX_LIMIT, limit) ||
           error_set(err, ERR_INVALID, "limit: must be a number from 1 to %d", SEARCH_MAX_LIMIT);
}

/* SQLite merges a narrow index with the first fact's sessions, both in order, and only the page's
 * records are read. */
bool search_sessions(struct server *server, const json_t *key, const json_t *given,
                     catalog_done_fn *on_done, void *user, struct error *err) {
    json_auto_t *filter = json_deep_copy(given), *facts = json_array(),
                *refused = json_string("refused");
    int64_t limit = SEARCH_DEFAULT_LIMIT;
    if (!read_filter(filter, facts, &limit, err))
        return false;
    struct query query = {.sql.limit = 16 * KIB, .parameters = json_array()};
    bytes_format(&query.sql, err,
                 "SELECT " SEARCH_RECORD " FROM sessions WHERE number IN (SELECT number FROM "
                 "sessions AS found INDEXED BY sessions_brief WHERE 1");
    for (size_t i = 0; i < COUNT(conditions); i++)
        if (json_object_get(filter, conditions[i][0]))
            add_clause(&query, "AND", conditions[i][1], json_object_get(filter, conditions[i][0]));
    if (key_role(key) == ROLE_AGENT)
        add_clause(&query, "AND", "key_name = ?", json_object_get(key, "name"));
    else if (json_array_size(json_object_get(key, "identities")))
        add_clause(&query, "AND", "identity IN (SELECT value FROM json_each(?))",
                   json_object_get(key, "identities"));
    if (text_equals(json_text_at(filter, "refused"), "false"))
        add_clause(&query, "AND NOT", HAS_FACT, refused);
    for (size_t i = 0; i < json_array_size(facts); i++)
        add_clause(&query, i ? "AND" : "INTERSECT",
                   i ? HAS_FACT : "SELECT number FROM facts AS found WHERE fact = ?",
                   json_array_get(facts, i));
    bytes_format(&query.sql, err, " ORDER BY 1 DESC LIMIT %d) ORDER BY number DESC", (int)limit);
    catalog_run(server->catalog, query.sql.data, query.parameters, on_done, user);
    bytes_clear(&query.sql);
    return true;
}

void search_filter_init(struct search_filter *filter, const json_t *given) {
    struct error checked;
    *filter = (struct search_filter){json_deep_copy(given), json_array(), SEARCH_DEFAULT_LIMIT};
    read_filter(filter->fields, filter->facts, &filter->limit, &checked);
}

bool search_filter_matches(const struct search_filter *filter, const json_t *record) {
    static const char *const exact[] = {"identity", "key", "status"};
    const char *created = json_text_or(record, "createdAt", "");
    json_auto_t *facts =
        json_array_size(filter->facts) ? search_terms_of_session(record, NULL) : NULL;
    bool ok = strcmp(created, json_text_or(filter->fields, "since", created)) >= 0 &&
              strcmp(created, json_text_or(filter->fields, "until", created)) <= 0;
    for (size_t i = 0; i < COUNT(exact); i++)
        ok &= !json_at(filter->fields, exact[i]) ||
              json_equal(json_at(filter->fields, exact[i]), json_at(record, exact[i]));
    for (size_t i = 0; i < json_array_size(filter->facts); i++)
        ok &= json_lists(facts, json_string_value(json_array_get(filter->facts, i)));
    return ok;
}

void search_filter_clear(struct search_filter *filter) {
    json_decref(filter->fields);
    json_decref(filter->facts);
}
