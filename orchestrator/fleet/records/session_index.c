#include "orchestrator/fleet/records/session_index.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/fleet/records/session_store_parts.h"

#define ID_BITS 20
#define ID_DIGITS (ID_BITS / 4)

struct session_index {
    struct catalog *catalog;
    uv_mutex_t lock, news_lock;
    json_t *news;
};

struct session_index *session_index_new(struct fleet *fleet, struct error *err) {
    struct catalog *catalog =
        catalog_open(NULL, json_text_at(fleet->server->settings, "data"), CATALOG_FILE, false, err);
    if (!catalog || !catalog_do_now(catalog, "PRAGMA synchronous = NORMAL", NULL, err))
        return NULL;
    struct session_index *listing = memory_new(sizeof *listing);
    *listing = (struct session_index){.catalog = catalog, .news = json_array()};
    if (uv_mutex_init_recursive(&listing->lock) || uv_mutex_init(&listing->news_lock))
        abort();
    return listing;
}

void session_index_lock(const struct fleet *fleet) {
    uv_mutex_lock(&fleet->archive->listing->lock);
}

void session_index_unlock(const struct fleet *fleet) {
    uv_mutex_unlock(&fleet->archive->listing->lock);
}

json_t *session_index_run(const struct fleet *fleet, const char *sql, json_t *parameters,
                          struct error *err) {
    session_index_lock(fleet);
    json_t *rows = catalog_run_now(fleet->archive->listing->catalog, sql, parameters, err);
    session_index_unlock(fleet);
    return rows;
}

bool session_index_do(const struct fleet *fleet, const char *sql, json_t *parameters,
                      struct error *err) {
    json_auto_t *rows = session_index_run(fleet, sql, parameters, err);
    return rows != NULL;
}

json_t *session_index_row(const struct fleet *fleet, const char *sql, const char *id,
                          struct error *err) {
    json_auto_t *rows = session_index_run(fleet, sql, json_pack("[s]", id), err);
    return rows ? json_incref(json_array_get(rows, 0)) ?: json_object() : NULL;
}

bool session_index_get_progress(const struct fleet *fleet, const char *name, int64_t *value,
                                struct error *err) {
    json_auto_t *row =
        session_index_row(fleet, "SELECT value FROM progress WHERE name = ?", name, err);
    *value = json_int_or(row, "value", 0);
    return row != NULL;
}

bool session_index_set_progress(const struct fleet *fleet, const char *name, int64_t value,
                                struct error *err) {
    return session_index_do(fleet, "REPLACE INTO progress VALUES (?, ?)",
                            json_pack("[sI]", name, (json_int_t)value), err);
}

/* Takes `item`. */
static void tell(const struct fleet *fleet, json_t *item) {
    struct session_index *listing = fleet->archive->listing;
    uv_mutex_lock(&listing->news_lock);
    json_array_append_new(listing->news, item);
    uv_mutex_unlock(&listing->news_lock);
}

json_t *session_index_take_news(const struct fleet *fleet) {
    struct session_index *listing = fleet->archive->listing;
    uv_mutex_lock(&listing->news_lock);
    json_t *news = listing->news;
    listing->news = json_array();
    uv_mutex_unlock(&listing->news_lock);
    return news;
}

/* Even, which leaves the next for a session of the same millisecond with the same bits. */
json_t *archive_row_number(const struct fleet *fleet, const json_t *record) {
    if (!fleet)
        return json_null();
    struct digest hash = crypto_digest(span_of(json_text_or(record, "id", "")));
    hash.hex[ID_DIGITS] = '\0';
    uint64_t ms = (uint64_t)clock_parse(json_text_or(record, "createdAt", ""));
    return json_integer((json_int_t)((ms << ID_BITS | strtoul(hash.hex, NULL, 16)) << 1));
}

static json_t *shown_record(const json_t *content, bool lost) {
    json_t *record = json_deep_copy(json_at(content, "record"));
    if (lost && !json_at(content, "erasure"))
        json_object_update_new(
            record,
            json_pack("{ss ss sb so}", "status", "ERROR", "endReason", "nodeLost", "sealed", false,
                      "endMessage",
                      json_sprintf("its node %s went away before the session was uploaded, so its "
                                   "log, video, files and unsaved logins are lost, unless that "
                                   "node comes back with its data folder",
                                   json_text_or(content, "node", ""))));
    return record;
}

static bool replace_row(const struct fleet *fleet, const char *id, const json_t *content, bool lost,
                        bool erased, struct error *err) {
    json_auto_t *record = shown_record(content, lost), *only_id = json_pack("[s]", id);
    return session_index_do(
               fleet, "DELETE FROM facts WHERE number = (SELECT number FROM sessions WHERE id = ?)",
               json_incref(only_id), err) &&
           session_index_do(fleet, "DELETE FROM sessions WHERE id = ?", json_incref(only_id),
                            err) &&
           session_index_do(
               fleet,
               "INSERT INTO sessions (number, id, identity, key_name, status, created_at,"
               " sealed, record_json, retain_until, hold_json, erasure_json, erased, "
               "stamp_json) VALUES"
               " (" CATALOG_FREE_NUMBER ", ?2, ?3 ->> 'identity', ?3 ->> 'key',"
               " ?3 ->> 'status', ?3 ->> 'createdAt', ?3 ->> 'sealed', ?3,"
               " ?3 ->> 'retainUntil', ?4, ?5, ?6, ?7)",
               json_pack("[osOO?O?bO?]", archive_row_number(fleet, record), id, record,
                         json_at(content, "hold"), json_at(content, "erasure"), erased,
                         json_at(content, "stamp")),
               err) &&
           session_index_do(
               fleet,
               "INSERT OR IGNORE INTO facts SELECT value, number FROM sessions, json_each(?)"
               " WHERE sessions.id = ?",
               json_pack("[O?s]", json_at(content, "facts"), id), err);
}

static bool put_hold(const struct fleet *fleet, const char *id, const json_t *hold,
                     struct error *err) {
    tell(fleet, json_pack("{ss so?}", "id", id, "hold", json_deep_copy(hold)));
    return session_index_do(fleet, "UPDATE sessions SET hold_json = ? WHERE id = ?",
                            json_pack("[O?s]", hold, id), err);
}

#define KNOWN                                                                          \
    "SELECT revision, lost, owed, cached_bytes, sealed, erased FROM (SELECT ?1 AS id)" \
    " LEFT JOIN archive USING (id) LEFT JOIN sessions USING (id)"

static bool put(const struct fleet *fleet, const char *id, const struct signed_document *document,
                enum session_index_mode mode, struct error *err) {
    const json_t *content = document->content;
    json_auto_t *known = session_index_row(fleet, KNOWN, id, err);
    bool has_row = json_is_integer(json_at(known, "sealed"));
    int64_t least = json_int_or(known, "revision", 0) + (mode == SESSION_INDEX_IF_NEWER && has_row);
    if (!known || document->revision < least)
        return known != NULL;
    bool own = text_equals(json_text_at(content, "instance"), fleet->instance);
    bool stored = json_at(content, "files") || json_at(content, "erasure");
    bool lost = !stored && (mode == SESSION_INDEX_AS_LOST ||
                            (mode != SESSION_INDEX_AS_FOUND && json_int_or(known, "lost", 0)));
    if (!session_index_do(
            fleet,
            "INSERT INTO archive (id, node, instance, own, stored, lost, revision, etag)"
            " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET node = ?2,"
            " instance = ?3, own = ?4, stored = ?5, lost = ?6, revision = ?7, etag = ?8",
            json_pack("[sssbbbIs]", id, json_text_or(content, "node", ""),
                      json_text_or(content, "instance", ""), own, stored, lost,
                      (json_int_t)document->revision, document->object.etag),
            err))
        return false;
    /* Until it is sealed and uploaded, this node knows more of its session than the record does. */
    if (own && has_row && !(stored && json_int_or(known, "sealed", 0)))
        return put_hold(fleet, id, json_at(content, "hold"), err);
    bool is_here =
        own || json_is_integer(json_at(known, "cached_bytes")) || json_int_or(known, "owed", 0);
    bool erased = json_int_or(known, "erased", 0) || (!is_here && json_at(content, "purged"));
    bool owed =
        is_here && !erased && json_at(content, "erasure") && mode != SESSION_INDEX_AS_BEFORE;
    bool orphan = own && !stored; /* a power cut took its row */
    if (orphan || json_at(content, "erasure"))
        tell(fleet, json_pack("{ss sb sb sb}", "id", id, "orphan", orphan, "erasure", !orphan,
                              "owed", owed));
    return replace_row(fleet, id, content, lost, erased, err) &&
           (!owed || session_index_do(fleet, "UPDATE archive SET owed = 1 WHERE id = ?",
                                      json_pack("[s]", id), err));
}

bool session_index_put(const struct fleet *fleet, const char *id,
                       const struct signed_document *document, enum session_index_mode mode,
                       struct error *err) {
    struct error ignored;
    session_index_lock(fleet);
    bool ok = session_index_do(fleet, "BEGIN IMMEDIATE", NULL, err) &&
              put(fleet, id, document, mode, err) && session_index_do(fleet, "COMMIT", NULL, err);
    if (!ok)
        session_index_do(fleet, "ROLLBACK", NULL, &ignored);
    session_index_unlock(fleet);
    return ok;
}
