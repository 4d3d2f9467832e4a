#include "orchestrator/fleet/records/session_index.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/store/record.h"
#include "orchestrator/store/session_store.h"

/* What the threads have learnt since the last session_index_emit. */
struct news {
    json_t *holds; /* the latest of each session, by its id */
    json_t *owed;  /* an array of ids */
    bool has_orphans, has_erasures;
};

struct session_index {
    const struct node *node;
    struct catalog *catalog;
    struct subscribers subscribers;
    uv_mutex_t lock, news_lock;
    struct news news;
};

struct session_index *session_index_open(const struct node *node, struct error *err) {
    struct catalog *catalog = catalog_open(NULL, node->data->path, CATALOG_FILE, false, err);
    if (!catalog || !catalog_do_now(catalog, "PRAGMA synchronous = NORMAL", NULL, err)) {
        catalog_close(catalog);
        return NULL;
    }
    struct session_index *index = memory_new(sizeof *index);
    *index = (struct session_index){
        .node = node, .catalog = catalog, .news = {.holds = json_object(), .owed = json_array()}};
    if (uv_mutex_init_recursive(&index->lock) || uv_mutex_init(&index->news_lock))
        abort();
    return index;
}

const struct node *session_index_node(const struct session_index *index) {
    return index->node;
}

void session_index_subscribe(struct session_index *index, const struct session_index_events *events,
                             void *user) {
    subscribers_add(&index->subscribers, events, user);
}

void session_index_emit(struct session_index *index) {
    uv_mutex_lock(&index->news_lock);
    struct news news = index->news;
    index->news = (struct news){.holds = json_object(), .owed = json_array()};
    uv_mutex_unlock(&index->news_lock);

    const char *id;
    json_t *value;
    size_t at;
    json_object_foreach (news.holds, id, value)
        SUBSCRIBERS_EMIT(&index->subscribers, session_index_events, on_holds_changed, id, value);
    json_array_foreach (news.owed, at, value)
        SUBSCRIBERS_EMIT(&index->subscribers, session_index_events, on_erasure_owed,
                         json_string_value(value));
    if (news.has_orphans)
        SUBSCRIBERS_EMIT(&index->subscribers, session_index_events, on_orphans_found);
    if (news.has_erasures)
        SUBSCRIBERS_EMIT(&index->subscribers, session_index_events, on_rows_erased);
    json_decref(news.holds);
    json_decref(news.owed);
}

void session_index_lock(struct session_index *index) {
    uv_mutex_lock(&index->lock);
}

void session_index_unlock(struct session_index *index) {
    uv_mutex_unlock(&index->lock);
}

json_t *session_index_run(struct session_index *index, const char *sql, json_t *parameters,
                          struct error *err) {
    session_index_lock(index);
    json_t *rows = catalog_run_now(index->catalog, sql, parameters, err);
    session_index_unlock(index);
    return rows;
}

bool session_index_do(struct session_index *index, const char *sql, json_t *parameters,
                      struct error *err) {
    json_auto_t *rows = session_index_run(index, sql, parameters, err);
    return rows != NULL;
}

json_t *session_index_row(struct session_index *index, const char *sql, const char *id,
                          struct error *err) {
    json_auto_t *rows = session_index_run(index, sql, json_pack("[s]", id), err);
    if (!rows)
        return NULL;
    return json_incref(json_array_get(rows, 0)) ?: json_object();
}

bool session_index_get_progress(struct session_index *index, const char *name, int64_t *value,
                                struct error *err) {
    json_auto_t *row =
        session_index_row(index, "SELECT value FROM progress WHERE name = ?", name, err);
    *value = json_int_or(row, "value", 0);
    return row != NULL;
}

bool session_index_set_progress(struct session_index *index, const char *name, int64_t value,
                                struct error *err) {
    return session_index_do(index, "REPLACE INTO progress VALUES (?, ?)",
                            json_pack("[sI]", name, (json_int_t)value), err);
}

/* One call of session_index_put. */
struct put {
    struct session_index *index;
    const char *id;
    const struct signed_document *document;
    enum session_index_mode mode;
    bool is_own, is_stored, is_lost, is_erased;
    bool is_changed, is_holds_only, is_owed; /* what was done, for the events */
};

static json_t *shown_record(const json_t *content, bool is_lost) {
    json_t *record = json_deep_copy(json_at(content, "record"));
    if (!is_lost)
        return record;
    json_t *message = json_sprintf(
        "its node %s went away before the session was uploaded, so its log, video, files and "
        "unsaved logins are lost, unless that node comes back with its data folder",
        json_text_or(content, "node", ""));
    json_object_update_new(record, json_pack("{ss ss sb so}", "status", "ERROR", "endReason",
                                             "nodeLost", "sealed", false, "endMessage", message));
    return record;
}

static bool replace_row(const struct put *put, struct catalog *catalog, struct error *err) {
    static const char drop_terms[] =
        "DELETE FROM facts WHERE number = (SELECT number FROM sessions WHERE id = ?)";
    static const char drop_row[] = "DELETE FROM sessions WHERE id = ?";
    static const char insert[] =
        "INSERT INTO sessions (number, id, identity, key_name, status, created_at, sealed,"
        " record_json, retain_until, hold_json, erasure_json, erased, stamp_json, review_json) "
        "VALUES"
        " (" SESSION_STORE_FREE_NUMBER ", ?2, ?3 ->> 'identity', ?3 ->> 'key', ?3 ->> 'status',"
        " ?3 ->> 'createdAt', ?3 ->> 'sealed', ?3, ?3 ->> 'retainUntil', ?4, ?5, ?6, ?7, ?8)";
    const json_t *content = put->document->content;
    if (!catalog_do_now(catalog, drop_terms, json_pack("[s]", put->id), err) ||
        !catalog_do_now(catalog, drop_row, json_pack("[s]", put->id), err))
        return false;
    json_auto_t *record = shown_record(content, put->is_lost);
    json_t *values =
        json_pack("[IsOO?O?bO?O?]", (json_int_t)record_rank(record), put->id, record,
                  json_at(content, "hold"), json_at(content, "erasure"), put->is_erased,
                  json_at(content, "stamp"), json_at(content, "review"));
    return catalog_do_now(catalog, insert, values, err) &&
           catalog_do_now(catalog, SESSION_STORE_ADD_TERMS,
                          json_pack("[O?s]", json_at(content, "facts"), put->id), err);
}

static bool write_archive_row(const struct put *put, struct catalog *catalog, struct error *err) {
    const struct signed_document *document = put->document;
    return catalog_do_now(
        catalog,
        "INSERT INTO archive (id, node, instance, own, stored, lost, revision, etag, owed)"
        " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE SET node = ?2,"
        " instance = ?3, own = ?4, stored = ?5, lost = ?6, revision = ?7, etag = ?8,"
        " owed = owed OR ?9",
        json_pack("[sssbbbIsb]", put->id, json_text_or(document->content, "node", ""),
                  json_text_or(document->content, "instance", ""), put->is_own, put->is_stored,
                  put->is_lost, (json_int_t)document->revision, document->object.etag,
                  put->is_owed),
        err);
}

/* `known` is what the rows say so far. */
static void plan(struct put *put, const json_t *known) {
    const json_t *content = put->document->content;
    bool has_row = json_is_integer(json_at(known, "sealed"));
    int64_t revision = json_int_or(known, "revision", 0);
    if (put->mode == SESSION_INDEX_READ && has_row)
        revision++;
    put->is_changed = put->document->revision >= revision;
    put->is_own = text_equals(json_text_at(content, "instance"), put->index->node->instance);
    put->is_stored = json_at(content, "files") || json_at(content, "erasure");
    if (!put->is_stored && put->mode != SESSION_INDEX_FOUND)
        put->is_lost = put->mode == SESSION_INDEX_LOST || json_int_or(known, "lost", 0);

    /* Until its session is sealed and uploaded, this node knows more than the document does. */
    bool is_settled = put->is_stored && json_int_or(known, "sealed", 0);
    put->is_holds_only = put->is_own && has_row && !is_settled;
    if (put->is_holds_only)
        return;
    bool is_here = put->is_own || json_is_integer(json_at(known, "cached_bytes")) ||
                   json_int_or(known, "owed", 0);
    put->is_erased = json_int_or(known, "erased", 0) || (!is_here && json_at(content, "purged"));
    if (json_at(content, "erasure") && put->mode != SESSION_INDEX_WRITTEN)
        put->is_owed = is_here && !put->is_erased;
}

static bool write_rows(void *user, struct catalog *catalog, struct error *err) {
    struct put *put = user;
    json_auto_t *known = session_index_row(
        put->index,
        "SELECT revision, lost, owed, cached_bytes, sealed, erased FROM (SELECT ?1 AS id)"
        " LEFT JOIN archive USING (id) LEFT JOIN sessions USING (id)",
        put->id, err);
    if (!known)
        return false;
    plan(put, known);
    if (!put->is_changed)
        return true;
    if (!write_archive_row(put, catalog, err))
        return false;
    if (!put->is_holds_only)
        return replace_row(put, catalog, err);
    return catalog_do_now(catalog,
                          "UPDATE sessions SET hold_json = ?, review_json = ? WHERE id = ?",
                          json_pack("[O?O?s]", json_at(put->document->content, "hold"),
                                    json_at(put->document->content, "review"), put->id),
                          err);
}

static void add_news(const struct put *put) {
    const json_t *content = put->document->content;
    struct news *news = &put->index->news;
    uv_mutex_lock(&put->index->news_lock);
    if (put->is_holds_only)
        json_object_set_new(news->holds, put->id,
                            json_deep_copy(json_at(content, "hold")) ?: json_null());
    else if (put->is_own && !put->is_stored) /* a power cut took its row */
        news->has_orphans = true;
    else if (json_at(content, "erasure"))
        news->has_erasures = true;
    if (put->is_owed)
        json_array_append_new(news->owed, json_string(put->id));
    uv_mutex_unlock(&put->index->news_lock);
}

bool session_index_put(struct session_index *index, const char *id,
                       const struct signed_document *document, enum session_index_mode mode,
                       struct error *err) {
    struct put put = {.index = index, .id = id, .document = document, .mode = mode};
    session_index_lock(index);
    bool ok = catalog_transact_now(index->catalog, write_rows, &put, err);
    if (ok && put.is_changed)
        add_news(&put);
    session_index_unlock(index);
    return ok;
}
