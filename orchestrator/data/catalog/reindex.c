#include "orchestrator/data/catalog/reindex.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/data/catalog/search_terms.h"
#include "recorder/evidence/bag.h"

#define UNKNOWN "(unknown)" /* no identity or key can have this name */
#define COLUMNS "id, identity, key_name, status, created_at, sealed, record_json, retain_until"
#define FROM_RECORD(sealed)                                                           \
    "record ->> 'id', record ->> 'identity', record ->> 'key', record ->> 'status', " \
    "record ->> 'createdAt', " sealed ", record, record ->> 'retainUntil'"

bool reindex_was_used(int live_fd, const char *id) {
    AUTO_FREE char *path = memory_format("%s/" BAG_ACTIONS, id);
    struct stat status;
    return fstatat(live_fd, path, &status, 0) == 0 && status.st_size > 0;
}

static json_t *first_entry(const struct file_entry *folder) {
    AUTO_FREE char *path = memory_format("%s/" BAG_ACTIONS, folder->name);
    struct error ignored;
    AUTO_FD int fd = file_open(folder->dir_fd, path, O_RDONLY, &ignored);
    AUTO_FREE char *head = memory_new(ACTION_LINE_LIMIT);
    ssize_t len = fd < 0 ? 0 : read(fd, head, ACTION_LINE_LIMIT);
    return len > 0 ? json_loadb(head, (size_t)len, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
}

static const char *name_at(const json_t *entry, const char *field) {
    return text_is_name(json_text_or(entry, field, "")) ? json_text_at(entry, field) : UNKNOWN;
}

static bool add_live(void *catalog, const struct file_entry *folder, struct error *err) {
    if (!text_is_name(folder->name) || !reindex_was_used(folder->dir_fd, folder->name))
        return true;
    json_auto_t *start = first_entry(folder);
    int64_t start_ms = clock_parse(json_text_or(start, "time", ""));
    json_t *record =
        json_pack("{ss ss ss ss sn sb ss sn sn s{} sb}", "id", folder->name, "identity",
                  name_at(start, "identity"), "key", name_at(start, "key"), "status", "RUNNING",
                  "endReason", "sealed", false, "createdAt",
                  clock_format(start_ms < 0 ? folder->stat.st_mtime * 1000 : start_ms).text,
                  "startedAt", "endedAt", "usage", "reconstructed", true);
    return catalog_do_now(catalog,
                          "INSERT OR IGNORE INTO sessions (" COLUMNS
                          ") SELECT " FROM_RECORD("0") " FROM (SELECT ? AS record)",
                          json_pack("[o]", record), err);
}

bool reindex_live(struct catalog *catalog, int live_fd, struct error *err) {
    return file_walk(live_fd, 1, add_live, catalog, err);
}

struct indexing {
    struct catalog *catalog;
    const struct audit_replay *history;
    json_t *unreadable;
};

/* Takes both. */
static bool add_found(struct catalog *catalog, json_t *record, json_t *facts, struct error *err) {
    return catalog_do_now(catalog, "INSERT OR IGNORE INTO found VALUES (?1 ->> 'id', ?1, ?2)",
                          json_pack("[oo]", record, facts), err);
}

static bool add_sealed(void *user, const struct file_entry *folder, struct error *err) {
    static const char *const only_in_evidence[] = {"formatVersion", "sites", "habits", "log",
                                                   "video"};
    const struct indexing *indexing = user;
    if (json_object_get(indexing->history->erasures, folder->name))
        return true;
    if (!json_object_get(indexing->history->seals, folder->name))
        return error_set(err, ERR_CONFLICT,
                         "the audit log has no seal for sessions/%s, so it may lack holds too; "
                         "restore the whole log, or move that folder away",
                         folder->name);
    AUTO_FREE char *path = memory_format("%s/" BAG_SESSION, folder->name);
    AUTO_BYTES struct bytes text = {.limit = BAG_TEXT_LIMIT};
    json_auto_t *session = file_read(folder->dir_fd, path, &text, err)
                               ? json_read_document(bytes_span(&text), err)
                               : NULL;
    if (!text_equals(json_text_at(session, "id"), folder->name))
        return json_array_append_new(indexing->unreadable, json_clean(folder->name)) == 0;
    json_t *facts = search_terms_of_session(session, session);
    for (size_t i = 0; i < COUNT(only_in_evidence); i++)
        json_object_del(session, only_in_evidence[i]);
    return add_found(indexing->catalog, json_incref(session), facts, err);
}

/* Of an erased session, the audit log knows the identity and when it was sealed. */
static bool add_erased(const struct indexing *indexing, struct error *err) {
    const char *id;
    json_t *entry;
    json_object_foreach (indexing->history->erasures, id, entry) {
        json_t *time = json_at(json_object_get(indexing->history->seals, id) ?: entry, "time");
        json_t *stub = json_pack("{ss ss ss ss sn sb sO sn sO sb}", "id", id, "identity",
                                 name_at(entry, "identity"), "key", UNKNOWN, "status", "COMPLETED",
                                 "endReason", "sealed", true, "createdAt", time, "startedAt",
                                 "endedAt", time, "reconstructed", true);
        if (!add_found(indexing->catalog, stub, json_array(), err))
            return false;
    }
    return true;
}

static json_t *describe_act(const json_t *entry) {
    return json_pack("{sO* sO* sO*}", "reason", json_at(entry, "reason"), "key",
                     json_at(entry, "key"), "time", json_at(entry, "time"));
}

/* An erasure that was put on record and not carried out is left for the server to finish. */
static bool set_holds_and_erasures(const struct indexing *indexing, int sessions_fd,
                                   struct error *err) {
    const char *id;
    json_t *entry;
    json_object_foreach (indexing->history->holds, id, entry)
        if (!catalog_do_now(indexing->catalog, "UPDATE sessions SET hold_json = ? WHERE id = ?",
                            json_pack("[Os]", entry, id), err))
            return false;
    json_object_foreach (indexing->history->erasures, id, entry)
        if (!catalog_do_now(
                indexing->catalog,
                "UPDATE sessions SET hold_json = NULL, erasure_json = ?, erased = ? AND "
                "record_json ->> 'usage' IS NULL WHERE id = ? AND NOT erased",
                json_pack("[obs]", describe_act(entry), faccessat(sessions_fd, id, F_OK, 0) < 0,
                          id),
                err))
            return false;
    return true;
}

bool reindex_stamps(struct catalog *catalog, const struct audit_replay *history,
                    struct error *err) {
    const char *id;
    json_t *stamp;
    json_object_foreach (history->stamps, id, stamp)
        if (!catalog_do_now(catalog, "UPDATE sessions SET stamp_json = ? WHERE id = ?",
                            json_pack("[Os]", stamp, id), err))
            return false;
    return true;
}

static bool set_reviews(const struct indexing *indexing, struct error *err) {
    const char *id;
    json_t *entry;
    json_object_foreach (indexing->history->reviews, id, entry) {
        json_t *review = json_pack("{sO* sO* sO* sO*}", "verdict", json_at(entry, "verdict"),
                                   "note", json_at(entry, "note"), "key", json_at(entry, "key"),
                                   "time", json_at(entry, "time"));
        if (!catalog_do_now(
                indexing->catalog,
                "UPDATE sessions SET review_json = ? WHERE id = ? AND erasure_json IS NULL",
                json_pack("[os]", review, id), err))
            return false;
    }
    return true;
}

/* A row that was unsealed becomes sealed. One that was sealed already is left as it is. */
static bool merge_found(struct catalog *catalog, struct error *err) {
    static const char *const statements[] = {
        "INSERT INTO sessions (" COLUMNS
        ") SELECT " FROM_RECORD("1") " FROM found WHERE 1"
                                     " ORDER BY record ->> 'createdAt' ON CONFLICT DO UPDATE SET "
                                     "status = excluded.status,"
                                     " sealed = 1, record_json = excluded.record_json, policy_json "
                                     "= NULL WHERE NOT sealed",
        "INSERT OR IGNORE INTO facts SELECT value, number FROM found JOIN sessions USING (id),"
        " json_each(found.facts)",
        "UPDATE sessions SET hold_json = NULL WHERE hold_json IS NOT NULL",
    };
    for (size_t i = 0; i < COUNT(statements); i++)
        if (!catalog_do_now(catalog, statements[i], NULL, err))
            return false;
    return true;
}

bool reindex_sealed(struct catalog *catalog, int sessions_fd, const struct audit_replay *history,
                    json_t *unreadable, struct error *err) {
    static const char found[] =
        "CREATE TEMP TABLE found (id TEXT PRIMARY KEY, record TEXT, facts TEXT)";
    struct indexing indexing = {catalog, history, unreadable};
    if (!catalog_do_now(catalog, found, NULL, err))
        return false;
    if (!file_walk(sessions_fd, 1, add_sealed, &indexing, err) || !add_erased(&indexing, err))
        return false;
    if (!merge_found(catalog, err))
        return false;
    return set_holds_and_erasures(&indexing, sessions_fd, err) && set_reviews(&indexing, err) &&
           reindex_stamps(catalog, history, err);
}
