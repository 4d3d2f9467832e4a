#include "orchestrator/server/search.h"

#include "base/memory.h"
#include "base/shape.h"
#include "base/text.h"
#include "orchestrator/server/keys.h"

static const char *const statuses[] = {"PENDING",   "RUNNING", "COMPLETED",
                                       "TIMED_OUT", "ERROR",   NULL};

static const struct shape filter_fields[] = {
    {.key = "identity", .type = SHAPE_TEXT},
    {.key = "status", .type = SHAPE_TEXT, .choices = statuses},
    {.key = "before", .type = SHAPE_TEXT},
    {.key = "limit", .type = SHAPE_TEXT},
    {0},
};

/* Values are always bound, never written into the statement. */
static const char *const conditions[][2] = {
    {"identity", "identity = ?"},
    {"status", "status = ?"},
    {"before", "number < (SELECT number FROM sessions WHERE id = ?)"},
};

struct query {
    struct bytes sql;
    json_t *parameters;
};

static void require(struct query *query, const char *condition, json_t *value) {
    struct error err; /* the limit has room for every condition at once */
    bytes_format(&query->sql, &err, " AND %s", condition);
    json_array_append(query->parameters, value);
}

bool search_sessions(struct server *server, const json_t *key, const json_t *filter,
                     catalog_done_fn *on_done, void *user, struct error *err) {
    static const struct shape shape = {.type = SHAPE_OBJECT, .fields = filter_fields};
    json_auto_t *checked = json_deep_copy(filter);
    int64_t limit = SEARCH_DEFAULT_LIMIT;
    if (!shape_check(&shape, checked, err))
        return false;
    if (json_text_at(checked, "limit") &&
        !text_to_number(json_span(json_at(checked, "limit")), 1, SEARCH_MAX_LIMIT, &limit))
        return error_set(err, ERR_INVALID, "limit: must be a number from 1 to %d",
                         SEARCH_MAX_LIMIT);
    struct query query = {.sql.limit = 16 * KIB, .parameters = json_array()};
    bytes_format(&query.sql, err, "SELECT record_json FROM sessions WHERE 1");
    for (size_t i = 0; i < COUNT(conditions); i++)
        if (json_object_get(checked, conditions[i][0]))
            require(&query, conditions[i][1], json_object_get(checked, conditions[i][0]));
    if (key_role(key) == ROLE_AGENT)
        require(&query, "key_name = ?", json_object_get(key, "name"));
    else if (json_array_size(json_object_get(key, "identities")))
        require(&query, "identity IN (SELECT value FROM json_each(?))",
                json_object_get(key, "identities"));
    bytes_format(&query.sql, err, " ORDER BY number DESC LIMIT %d", (int)limit);
    catalog_run(server->catalog, query.sql.data, query.parameters, on_done, user);
    bytes_clear(&query.sql);
    return true;
}
