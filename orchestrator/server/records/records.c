#include "orchestrator/server/records/records.h"

#include "base/memory.h"
#include "orchestrator/server/sessions/registry.h"
#include "orchestrator/store/record.h"

#define MINUTE_MS 60000

struct records {
    uv_loop_t *loop;
    struct session_store *store;
    struct cluster *cluster;
    struct registry *registry;
};

/* A call that waits for the store, the cluster or a host. */
struct query {
    struct records *records;
    struct principal *principal;
    result_fn *on_result;
    void *user;
    char id[TEXT_NAME_SIZE];      /* of records_find */
    struct session_filter filter; /* of records_list */
    json_t *rows;                 /* the same */
};

struct records *records_new(uv_loop_t *loop, struct session_store *store, struct cluster *cluster,
                            struct registry *registry) {
    struct records *records = memory_new(sizeof *records);
    *records = (struct records){loop, store, cluster, registry};
    return records;
}

bool records_is_open(const struct records *records, const char *id) {
    return registry_find(records->registry, id) != NULL;
}

static struct query *query_new(struct records *records, struct principal *principal,
                               result_fn *on_result, void *user) {
    struct query *query = memory_new(sizeof *query);
    *query = (struct query){records, principal_ref(principal), on_result, .user = user};
    return query;
}

static void finish(void *user, json_t *result, const struct error *failure) {
    AUTO_FREE struct query *query = user;
    query->on_result(query->user, failure ? NULL : result, failure);
    principal_unref(query->principal);
    session_filter_clear(&query->filter);
    json_decref(query->rows);
}

static bool may_see(const struct principal *principal, const json_t *record) {
    return json_is_object(record) && principal_may_see(principal, json_text_or(record, "key", ""),
                                                       json_text_or(record, "identity", ""));
}

/* `attention` may be NULL. */
static json_t *describe_attended(json_t *record, json_t *attention) {
    json_t *session = json_pack("{sO}", "record", record);
    if (text_equals(json_text_at(record, "status"), "RUNNING"))
        json_put(session, "attention",
                 json_is_object(attention) ? json_incref(attention) : json_object());
    return session;
}

static json_t *describe(const struct records *records, json_t *record) {
    const struct active_session *active =
        registry_find(records->registry, json_text_or(record, "id", ""));
    return active ? describe_attended(record, active->attention)
                  : json_pack("{sO}", "record", record);
}

static void on_record_found(void *user, json_t *record, const struct error *failure) {
    struct query *query = user;
    struct error err;
    if (!failure && !may_see(query->principal, record)) {
        record_not_found(query->id, &err);
        failure = &err;
    }
    json_auto_t *session = failure ? NULL : describe(query->records, record);
    finish(query, session, failure);
}

static void on_row_found(void *user, json_t *rows, const struct error *failure) {
    on_record_found(user, json_at(json_array_get(rows, 0), "record"), failure);
}

static void find_one(struct query *query, const char *id, enum session_find effort,
                     result_fn *on_found) {
    struct session_store *store = query->records->store;
    json_auto_t *ids = json_pack("[s]", id);
    store->ops->find(store, ids, effort, on_found, query);
}

/* A key that may not see the session must not make it wait, or make its host work. */
static void find_active(struct query *query, struct active_session *active, bool with_usage) {
    if (principal_may_see(query->principal, active->key, active->identity))
        active_session_describe(active, with_usage, on_record_found, query);
    else
        callback_result(query->records->loop, on_record_found, query, NULL, NULL);
}

static void on_latest_found(void *user, json_t *rows, const struct error *failure) {
    struct query *query = user;
    struct active_session *active = registry_find(query->records->registry, query->id);
    if (active && !failure)
        find_active(query, active, false);
    else
        on_row_found(query, rows, failure);
}

void records_find(struct records *records, struct principal *principal, const char *id,
                  enum records_detail detail, result_fn *on_found, void *user) {
    struct error err;
    if (!text_is_name(id)) {
        record_not_found(id, &err);
        callback_result(records->loop, on_found, user, NULL, &err);
        return;
    }
    struct query *query = query_new(records, principal, on_found, user);
    struct active_session *active = registry_find(records->registry, id);
    TEXT_SET(query->id, id);
    if (detail == RECORDS_LATEST)
        find_one(query, id, SESSION_FIND_LATEST, on_latest_found);
    else if (active)
        find_active(query, active, detail == RECORDS_WITH_USAGE);
    else
        find_one(query, id, SESSION_FIND_KNOWN, on_row_found);
}

static bool is_unended(const char *status) {
    return text_equals(status, "PENDING") || text_equals(status, "RUNNING");
}

static const json_t *record_at(const json_t *sessions, size_t at) {
    return json_at(json_array_get(sessions, at), "record");
}

/* Takes `session`, and puts it where the store would, or a page could overlap the one before. */
static void put_in_order(json_t *sessions, json_t *session) {
    const json_t *record = json_at(session, "record");
    const char *created = json_text_or(record, "createdAt", "");
    size_t at = 0;
    for (; at < json_array_size(sessions); at++) {
        const json_t *other = record_at(sessions, at);
        int order = strcmp(json_text_or(other, "createdAt", ""), created);
        if (order < 0 || (order == 0 && record_rank(other) < record_rank(record)))
            break;
    }
    json_array_insert_new(sessions, at, session);
}

/* The sessions that other nodes say they run and that the filter wants, by id. */
static json_t *find_live_elsewhere(const struct query *query) {
    const struct cluster *cluster = query->records->cluster;
    json_auto_t *live = cluster->ops->list_live(cluster);
    json_t *wanted = json_object(), *each;
    size_t at;
    json_array_foreach (live, at, each) {
        json_t *record = json_at(each, "record");
        if (may_see(query->principal, record) && session_filter_matches(&query->filter, record))
            json_object_set_new(wanted, json_text_or(record, "id", ""),
                                describe_attended(record, json_at(each, "attention")));
    }
    return wanted;
}

/* The store may be a moment behind another node, so that node's word on what it runs comes first.
 */
static json_t *merge(const struct query *query) {
    const struct cluster *cluster = query->records->cluster;
    const struct session_filter *filter = &query->filter;
    json_auto_t *elsewhere = find_live_elsewhere(query);
    json_t *sessions = json_array(), *each;
    const char *id;
    size_t at;
    json_array_foreach (query->rows, at, each) {
        json_t *record = json_at(each, "record");
        id = json_text_or(record, "id", "");
        json_t *live = json_object_get(elsewhere, id);
        if (filter->words)
            json_object_set(record, "match", json_at(each, "match"));
        if (live && is_unended(json_text_at(record, "status")))
            json_array_append(sessions, live);
        else if (!is_unended(filter->status) || !cluster->ops->hears_from(cluster, id))
            json_array_append_new(sessions, describe(query->records, record));
        json_object_del(elsewhere, id);
    }
    /* A session that the store lacks is new, and so belongs on the first page. */
    if (!filter->before)
        json_object_foreach (elsewhere, id, each)
            put_in_order(sessions, json_incref(each));
    while (json_array_size(sessions) > (size_t)filter->limit)
        json_array_remove(sessions, json_array_size(sessions) - 1);
    return sessions;
}

static void on_cluster_fresh(void *user, const struct error *failure) {
    json_auto_t *sessions = merge(user);
    finish(user, sessions, failure);
}

static void on_searched(void *user, json_t *rows, const struct error *failure) {
    struct query *query = user;
    struct cluster *cluster = query->records->cluster;
    bool wants_ended = query->filter.status && !is_unended(query->filter.status);
    query->rows = json_incref(rows);
    if (failure)
        finish(query, NULL, failure);
    else if (wants_ended || cluster->ops->is_fresh(cluster))
        on_cluster_fresh(query, NULL);
    else
        cluster->ops->refresh(cluster, on_cluster_fresh, query);
}

static void search(struct query *query) {
    const struct principal *principal = query->principal;
    bool is_agent = principal->role == ROLE_AGENT;
    struct error err;
    /* A revoked key has no role, and must not be taken for one that sees everything. */
    if (principal_check(principal, EVERYONE, NULL, &err))
        session_store_search(query->records->store, &query->filter,
                             is_agent ? principal->name : NULL,
                             is_agent ? NULL : principal->identities, on_searched, query);
    else
        callback_result(query->records->loop, finish, query, NULL, &err);
}

static void on_page_end_found(void *user, json_t *rows, const struct error *failure) {
    if (failure)
        finish(user, rows, failure);
    else
        search(user);
}

void records_list(struct records *records, struct principal *principal, const json_t *given,
                  result_fn *on_listed, void *user) {
    struct query *query = query_new(records, principal, on_listed, user);
    struct error err;
    if (!session_filter_read(&query->filter, given, &err))
        callback_result(records->loop, finish, query, NULL, &err);
    else if (query->filter.before) /* the last page may have ended with one that the store lacks */
        find_one(query, query->filter.before, SESSION_FIND_KNOWN, on_page_end_found);
    else
        search(query);
}

static bool check_sealed(const struct query *query, const json_t *row, struct error *err) {
    const struct cluster *cluster = query->records->cluster;
    const json_t *record = json_at(row, "record");
    const char *id = json_text_at(row, "id");
    if (!may_see(query->principal, record))
        return record_not_found(id, err);
    /* This node cannot tell whether another node's session still runs. */
    if (!json_text_at(record, "endReason") && !cluster->ops->check_ours(cluster, id, err))
        return error_set(err, ERR_CONFLICT,
                         "the session %s is not in the bucket yet; end it if it still runs, or "
                         "try again once its node has uploaded it",
                         id);
    return record_check_sealed(record, err);
}

static void on_sealed_found(void *user, json_t *rows, const struct error *failure) {
    json_auto_t *sealed = json_array();
    struct error err;
    for (size_t i = 0; !failure && i < json_array_size(rows); i++) {
        if (!check_sealed(user, json_array_get(rows, i), &err))
            failure = &err;
        json_array_append(sealed, json_at(json_array_get(rows, i), "record"));
    }
    finish(user, sealed, failure);
}

void records_find_sealed(struct records *records, struct principal *principal, const json_t *ids,
                         result_fn *on_found, void *user) {
    records->store->ops->find(records->store, ids, SESSION_FIND_UPLOADED, on_sealed_found,
                              query_new(records, principal, on_found, user));
}

static void on_usage_summed(void *user, json_t *rows, const struct error *failure) {
    json_t *usage = json_array_get(rows, 0);
    if (usage)
        json_put(usage, "browserMinutes",
                 json_integer((json_int_or(usage, "durationMs", 0) + MINUTE_MS - 1) / MINUTE_MS));
    finish(user, usage, failure);
}

void records_sum_usage(struct records *records, const struct principal *principal,
                       const char *identity, result_fn *on_summed, void *user) {
    struct error err;
    if (principal_check(principal, EVERYONE, identity, &err))
        session_store_sum_usage(records->store, identity,
                                principal->role == ROLE_AGENT ? principal->name : NULL,
                                on_usage_summed, query_new(records, NULL, on_summed, user));
    else
        callback_result(records->loop, on_summed, user, NULL, &err);
}
