#include "orchestrator/store/session_filter.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/schema.h"
#include "base/text.h"
#include "identity/net/host.h"
#include "orchestrator/data/catalog/search_terms.h"
#include "recorder/log/words.h"

#define METADATA "userMetadata."
#define MAX_TERMS 16
#define DEFAULT_LIMIT 100
#define MAX_LIMIT 1000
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

static bool check_text(json_t *value, struct error *err) {
    json_auto_t *query = words_query(json_span(value), err);
    return query && json_string_set(value, json_string_value(query)) == 0;
}

static const char *const statuses[] = {"PENDING",   "RUNNING", "COMPLETED",
                                       "TIMED_OUT", "ERROR",   NULL};
static const char *const reviews[] = {SESSION_FILTER_PENDING, "fine", "incident", NULL};
static const char *const flags[] = {"true", "false", NULL};

static const struct schema filter_fields[] = {
    {.key = "identity", .type = SCHEMA_TEXT},
    {.key = "key", .type = SCHEMA_TEXT},
    {.key = "status", .type = SCHEMA_TEXT, .choices = statuses},
    {.key = "since", .type = SCHEMA_TEXT, .check = check_since},
    {.key = "until", .type = SCHEMA_TEXT, .check = check_until},
    {.key = "host", .type = SCHEMA_TEXT, .check = check_host},
    {.key = "text", .type = SCHEMA_TEXT, .max = 1000, .check = check_text},
    {.key = "refused", .type = SCHEMA_TEXT, .choices = flags},
    {.key = "flagged", .type = SCHEMA_TEXT, .choices = flags},
    {.key = "review", .type = SCHEMA_TEXT, .choices = reviews},
    {.key = METADATA "NAME", .type = SCHEMA_TEXT},
    {.key = "q", .type = SCHEMA_TEXT},
    {.key = "before", .type = SCHEMA_TEXT},
    {.key = "limit", .type = SCHEMA_TEXT},
    {0},
};

/* Reads ['NAME']['INNER'] from the start of *rest into `path`, as NAME.INNER. */
static bool read_path(struct span *rest, struct bytes *path, struct error *err) {
    while (span_starts(*rest, "['")) {
        *rest = span_from(*rest, 2);
        struct span name = span_cut(rest, '\'');
        if (!rest->data || !span_starts(*rest, "]"))
            return false;
        if ((path->len && !bytes_add(path, SPAN("."), err)) || !bytes_add(path, name, err))
            return false;
        *rest = span_from(*rest, 1);
    }
    return path->len > 0;
}

/* Whether it is :'VALUE', and not the start of a second condition. */
static bool is_one_value(struct span text) {
    return text.len >= 3 && span_starts(text, ":'") && text.data[text.len - 1] == '\'' &&
           !span_contains(text, "user_metadata[");
}

/* Browserbase's query: user_metadata['NAME']['INNER']:'VALUE'. */
static bool read_query(const json_t *query, json_t *terms, struct error *err) {
    static const char start[] = "user_metadata";
    AUTO_BYTES struct bytes path = {.limit = SEARCH_TERMS_MAX_PATH_BYTES};
    struct span rest = span_trim(json_span(query));
    rest = span_starts(rest, start) ? span_from(rest, strlen(start)) : SPAN("");
    if (!read_path(&rest, &path, err) || !is_one_value(rest))
        return error_set(err, ERR_INVALID,
                         "q: write one condition, as user_metadata['NAME']:'VALUE' or "
                         "user_metadata['NAME']['INNER']:'VALUE', with up to %d bytes of names",
                         SEARCH_TERMS_MAX_PATH_BYTES);
    json_auto_t *value = json_stringn(rest.data + 2, rest.len - 3);
    json_array_append_new(terms, search_terms_of_metadata(path.data, value));
    return true;
}

/* The filter has the same name as its term. */
static void read_switch(const struct session_filter *filter, const char *term) {
    const char *given = json_text_at(filter->document, term);
    if (given)
        json_array_append_new(text_equals(given, "true") ? filter->terms : filter->absent_terms,
                              json_string(term));
}

/* The terms go in the order in which they are likely to be rare. */
static bool read_terms(const struct session_filter *filter, struct error *err) {
    json_t *fields = filter->document, *terms = filter->terms;
    static const struct schema schema = {.type = SCHEMA_OBJECT, .fields = filter_fields};
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe (fields, next, name, value) {
        if (!text_starts(name, METADATA))
            continue;
        json_array_append_new(terms, search_terms_of_metadata(name + strlen(METADATA), value));
        json_object_del(fields, name);
    }
    if (!schema_check(&schema, fields, err))
        return false;
    if (json_at(fields, "q") && !read_query(json_at(fields, "q"), terms, err))
        return false;
    if (text_equals(json_text_at(fields, "review"), SESSION_FILTER_PENDING))
        json_array_append_new(terms, json_string(SEARCH_TERMS_FLAGGED));
    read_switch(filter, SEARCH_TERMS_FLAGGED);
    read_switch(filter, SEARCH_TERMS_REFUSED);
    if (json_text_at(fields, "host"))
        json_array_append_new(terms, search_terms_of_host(json_text_at(fields, "host")));
    return json_array_size(terms) <= MAX_TERMS ||
           error_set(err, ERR_INVALID, "at most %d filters can be combined", MAX_TERMS);
}

bool session_filter_read(struct session_filter *filter, const json_t *query, struct error *err) {
    json_t *fields = json_deep_copy(query);
    *filter = (struct session_filter){.document = fields,
                                      .terms = json_array(),
                                      .absent_terms = json_array(),
                                      .limit = DEFAULT_LIMIT};
    if (!read_terms(filter, err))
        return false;
    filter->identity = json_text_at(fields, "identity");
    filter->key = json_text_at(fields, "key");
    filter->status = json_text_at(fields, "status");
    filter->since = json_text_at(fields, "since");
    filter->until = json_text_at(fields, "until");
    filter->before = json_text_at(fields, "before");
    filter->words = json_text_at(fields, "text");
    filter->review = json_text_at(fields, "review");
    const json_t *limit = json_at(fields, "limit");
    return !limit || text_to_number(json_span(limit), 1, MAX_LIMIT, &filter->limit) ||
           error_set(err, ERR_INVALID, "limit: must be a number from 1 to %d", MAX_LIMIT);
}

static bool differs(const char *wanted, const json_t *record, const char *field) {
    return wanted && !text_equals(wanted, json_text_at(record, field));
}

static size_t count_listed(const json_t *wanted, const json_t *terms) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(wanted); i++)
        count += json_lists(terms, json_string_value(json_array_get(wanted, i)));
    return count;
}

bool session_filter_matches(const struct session_filter *filter, const json_t *record) {
    const char *created = json_text_or(record, "createdAt", "");
    if (differs(filter->identity, record, "identity") || differs(filter->key, record, "key") ||
        differs(filter->status, record, "status"))
        return false;
    if ((filter->since && strcmp(created, filter->since) < 0) ||
        (filter->until && strcmp(created, filter->until) > 0))
        return false;
    if (filter->words || (filter->review && !text_equals(filter->review, SESSION_FILTER_PENDING)))
        return false;
    json_auto_t *terms = search_terms_of_session(record, NULL);
    return count_listed(filter->terms, terms) == json_array_size(filter->terms) &&
           !count_listed(filter->absent_terms, terms);
}

void session_filter_clear(struct session_filter *filter) {
    json_decref(filter->document);
    json_decref(filter->terms);
    json_decref(filter->absent_terms);
}
