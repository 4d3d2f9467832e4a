#include "orchestrator/fleet/records/session_sync.h"

#include "base/memory.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/data/holds.h"
#include "orchestrator/fleet/records/evidence_transfer.h"
#include "orchestrator/fleet/records/records.h"
#include "orchestrator/fleet/records/session_index.h"
#include "orchestrator/s3/parallel_requests.h"
#include "orchestrator/server/evidence/retention.h"

#define ROW                                                                                    \
    "SELECT own, stored, cached_bytes, sealed, record_json, erased, erasure_json, stamp_json," \
    " (SELECT json_group_array(fact) FROM facts WHERE number = sessions.number) AS facts_json" \
    " FROM sessions JOIN archive USING (id) WHERE id = ?"

void session_sync_clear(struct session_sync *settlement) {
    signed_document_clear(&settlement->document);
    json_decref(settlement->act);
    json_decref(settlement->row);
    json_decref(settlement->upload);
}

static bool read_row(struct session_sync *settlement, struct error *err) {
    json_decref(settlement->row);
    settlement->row = session_index_row(settlement->fleet, ROW, settlement->id, err);
    return settlement->row != NULL;
}

static bool is_set(const struct session_sync *settlement, const char *column) {
    return json_int_or(settlement->row, column, 0);
}

/* A record says "sealed" only together with the files, which any node can then serve. */
static bool publish(void *user, json_t *content, struct error *err) {
    const struct session_sync *settlement = user;
    const struct fleet *fleet = settlement->fleet;
    bool is_new = !json_object_size(content);
    if (is_new && !is_set(settlement, "own"))
        return error_set(err, ERR_NOT_FOUND,
                         "the record of the session %s is missing from the bucket; restore it",
                         settlement->id);
    if (is_new)
        json_object_update_new(
            content, json_pack("{ss ss}", "node", fleet->node, "instance", fleet->instance));
    if (!text_equals(json_text_at(content, "instance"), fleet->instance) ||
        json_at(content, "files") || json_at(content, "erasure") ||
        (!is_new && is_set(settlement, "sealed") && !settlement->upload))
        return true;
    json_put(content, "record", json_deep_copy(json_at(settlement->row, "record")));
    json_put(content, "record.sealed", json_boolean(settlement->upload));
    json_object_set(content, "facts", json_at(settlement->row, "facts"));
    json_object_update(content, settlement->upload);
    if (settlement->upload && json_is_object(json_at(settlement->row, "stamp")))
        json_object_set(content, "stamp", json_at(settlement->row, "stamp"));
    return true;
}

static bool change_holds(const json_t *act, json_t *content, struct error *err) {
    json_auto_t *holds = holds_read(json_at(content, "hold"));
    json_t *added = json_at(act, "hold");
    if (added && !holds_have_room(holds, added, err))
        return false;
    if (added)
        holds_add(holds, added);
    else
        holds_remove(holds, json_text_at(act, "unhold.id"));
    json_object_del(content, "hold");
    if (json_array_size(holds))
        json_object_update_new(content, json_pack("{sO sb}", "hold", holds, "wasHeld", true));
    return true;
}

static bool decide(void *user, json_t *content, struct error *err) {
    const struct session_sync *settlement = user;
    json_t *stamp = json_at(settlement->act, "stamp");
    if (!publish(user, content, err))
        return false;
    if (json_at(content, "erasure"))
        return stamp || error_set(err, ERR_CONFLICT, CUSTODY_BEING_ERASED);
    if (stamp) /* of two, the earlier says more */
        return json_at(content, "stamp.token") || json_object_set(content, "stamp", stamp) == 0;
    if (!json_at(settlement->act, "erasure"))
        return change_holds(settlement->act, content, err);
    json_auto_t *holds = holds_read(json_at(content, "hold"));
    if (json_array_size(holds))
        return holds_refuse_erasure(holds, err);
    json_object_del(content, "stamp");
    json_object_del(content, "facts");
    json_object_update_new(content,
                           json_pack("{sO sO ss}", "record", json_at(settlement->act, "stub"),
                                     "erasure", json_at(settlement->act, "erasure"), "erasedOn",
                                     settlement->fleet->node));
    return true;
}

static bool upload_if_due(struct session_sync *settlement, struct error *err) {
    if (!is_set(settlement, "own") || !is_set(settlement, "sealed") || is_set(settlement, "stored"))
        return true;
    AUTO_FREE char *key = records_key(settlement->id);
    if (!signed_document_read(settlement->fleet, key, &settlement->document, err) &&
        err->kind != ERR_NOT_FOUND)
        return false;
    const json_t *content = settlement->document.content;
    return json_at(content, "files") || json_at(content, "erasure") ||
           (settlement->upload = evidence_transfer_upload(settlement->fleet, settlement->id, err));
}

bool session_sync_write(void *user, struct error *err) {
    struct session_sync *settlement = user;
    const struct fleet *fleet = settlement->fleet;
    const struct data_folder *data = &fleet->server->data;
    const char *id = settlement->id;
    if (!session_index_do(
            fleet,
            "INSERT INTO archive (id, own, owed) VALUES (?, 1, 1) ON CONFLICT DO UPDATE"
            " SET owed = 1",
            json_pack("[s]", id), err) ||
        !read_row(settlement, err))
        return false;
    if (settlement->act) {
        if (!catalog_flush(data->fd, err) ||
            !records_change(fleet, id, decide, settlement, &settlement->document, err))
            return false;
        settlement->decided = true;
    }
    if (!upload_if_due(settlement, err))
        return false;
    if ((!settlement->act || settlement->upload) &&
        !records_change(fleet, id, publish, settlement, &settlement->document, err))
        return err->kind == ERR_NOT_FOUND && !is_set(settlement, "own"); /* nothing is left to do */
    if (!read_row(settlement, err))
        return false;
    const json_t *content = settlement->document.content;
    settlement->erases =
        json_is_object(json_at(settlement->row, "erasure")) && !is_set(settlement, "erased");
    settlement->adopts = json_at(content, "files") && !json_at(content, "erasure") &&
                         !json_is_integer(json_at(settlement->row, "cached_bytes")) &&
                         faccessat(data->sessions_fd, id, F_OK, 0) == 0;
    return true;
}

static bool lock_file(void *user, json_t *stored, struct error *err) {
    const struct session_sync *settlement = user;
    const json_t *content = settlement->document.content;
    /* An erasure that was interrupted has removed some. The purge finds any that is still locked.
     */
    return bucket_hold(settlement->fleet->bucket, stored, json_at(content, "hold"), err) ||
           (json_at(content, "erasure") && err->kind != ERR_UNAVAILABLE);
}

/* Another node may be doing the opposite. Each looks again afterwards, so the last one is right. */
static bool lock_files(struct session_sync *settlement, struct error *err) {
    struct signed_document *document = &settlement->document;
    AUTO_FREE char *key = records_key(settlement->id);
    if (!bucket_has_lock(settlement->fleet->bucket) || !json_at(document->content, "wasHeld"))
        return true;
    for (int64_t applied = 0; applied != document->revision;) {
        applied = document->revision;
        if (!parallel_requests_over(json_at(document->content, "files"), lock_file, settlement,
                                    err) ||
            !signed_document_read(settlement->fleet, key, document, err))
            return false;
    }
    return true;
}

static bool mark_purged(void *user, json_t *content, struct error *err) {
    (void)user;
    if (!json_at(content, "erasure"))
        return error_set(err, ERR_INVALID, "its record has gone from the bucket; restore it");
    json_object_del(content, "files");
    json_put(content, "purged", json_true());
    return true;
}

/* The session's own node purges in any case, as it may have been uploading meanwhile. Older
 * versions go before "purged" is written, and the one that this leaves behind goes after. */
static bool erase(struct session_sync *settlement, struct error *err) {
    const struct fleet *fleet = settlement->fleet;
    const char *id = settlement->id;
    AUTO_FREE char *key = records_key(id), *files = records_files_key(id);
    bool purged = json_at(settlement->document.content, "purged");
    return evidence_transfer_remove(fleet, id, err) &&
           ((purged && !is_set(settlement, "own")) ||
            bucket_purge(fleet->bucket, files, false, err)) &&
           (purged || (bucket_purge(fleet->bucket, key, true, err) &&
                       records_change(fleet, id, mark_purged, NULL, &settlement->document, err))) &&
           bucket_purge(fleet->bucket, key, true, err) &&
           session_index_do(fleet, "UPDATE sessions SET erased = 1 WHERE id = ?",
                            json_pack("[s]", id), err);
}

/* An erasure that came in since the first step stays owed, as does a session that still runs. */
bool session_sync_carry_out(void *user, struct error *err) {
    struct session_sync *settlement = user;
    const struct fleet *fleet = settlement->fleet;
    bool has_ended =
        is_set(settlement, "sealed") || json_is_object(json_at(settlement->row, "erasure"));
    return (!(settlement->erases || settlement->adopts) || audit_sync(fleet->server, err)) &&
           lock_files(settlement, err) && (!settlement->erases || erase(settlement, err)) &&
           (!settlement->adopts ||
            evidence_transfer_adopt(fleet, settlement->id, settlement->document.content, err)) &&
           session_index_do(
               fleet,
               "UPDATE archive SET owed = 0 WHERE id = ?1 AND (NOT own OR (stored AND ?2))"
               " AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = ?1 AND erasure_json IS"
               " NOT NULL AND NOT erased)",
               json_pack("[sb]", settlement->id, has_ended), err);
}
