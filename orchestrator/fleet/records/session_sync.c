#include "orchestrator/fleet/records/session_sync.h"

#include "base/memory.h"
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/data/holds.h"
#include "orchestrator/fleet/records/session_document.h"
#include "orchestrator/fleet/records/session_files.h"
#include "orchestrator/fleet/records/snapshot_head.h"
#include "orchestrator/s3/bucket_list.h"
#include "orchestrator/s3/parallel_requests.h"
#include "orchestrator/store/record.h"

#define ROW                                                                                    \
    "SELECT own, stored, cached_bytes, sealed, record_json, erased, erasure_json, stamp_json," \
    " (SELECT json_group_array(fact) FROM facts WHERE number = sessions.number) AS facts_json" \
    " FROM sessions JOIN archive USING (id) WHERE id = ?"
#define OWE \
    "INSERT INTO archive (id, own, owed) VALUES (?, 1, 1) ON CONFLICT DO UPDATE SET owed = 1"
/* A session that still runs stays owed, and so does an erasure that came after the first step. */
#define OWE_NO_MORE                                                                      \
    "UPDATE archive SET owed = 0 WHERE id = ?1 AND (NOT own OR (stored AND ?2)) AND NOT" \
    " EXISTS (SELECT 1 FROM sessions WHERE id = ?1 AND erasure_json IS NOT NULL AND NOT erased)"

struct session_act session_act_of(enum session_act_kind kind, const json_t *value) {
    return (struct session_act){kind, json_deep_copy(value), NULL};
}

struct session_act session_act_erase(const json_t *record, const json_t *why) {
    return (struct session_act){SESSION_ACT_ERASE, json_deep_copy(why), record_stub(record)};
}

void session_act_clear(struct session_act *act) {
    json_decref(act->value);
    json_decref(act->stub);
    *act = (struct session_act){0};
}

void session_sync_clear(struct session_sync *sync) {
    signed_document_clear(&sync->document);
    session_act_clear(&sync->act);
    json_decref(sync->row);
    json_decref(sync->upload);
}

static const struct node *node_of(const struct session_sync *sync) {
    return session_index_node(sync->index);
}

static bool read_row(struct session_sync *sync, struct error *err) {
    json_decref(sync->row);
    sync->row = session_index_row(sync->index, ROW, sync->id, err);
    return sync->row != NULL;
}

static bool is_set(const struct session_sync *sync, const char *column) {
    return json_int_or(sync->row, column, 0);
}

static bool is_stored(const json_t *content) {
    return json_at(content, "files") || json_at(content, "erasure");
}

/* A document says "sealed" only together with the files, which any node can then serve. */
static bool publish(void *user, json_t *content, struct error *err) {
    const struct session_sync *sync = user;
    const struct node *node = node_of(sync);
    bool is_new = !json_object_size(content);
    if (is_new && !is_set(sync, "own"))
        return error_set(err, ERR_NOT_FOUND,
                         "the record of the session %s is missing from the bucket; restore it",
                         sync->id);
    if (is_new)
        json_object_update_new(
            content, json_pack("{ss ss}", "node", node->name, "instance", node->instance));
    if (!text_equals(json_text_at(content, "instance"), node->instance) || is_stored(content))
        return true;
    if (!is_new && is_set(sync, "sealed") && !sync->upload)
        return true;
    json_put(content, "record", json_deep_copy(json_at(sync->row, "record")));
    json_put(content, "record.sealed", json_boolean(sync->upload));
    json_object_set(content, "facts", json_at(sync->row, "facts"));
    json_object_update(content, sync->upload);
    if (sync->upload && json_is_object(json_at(sync->row, "stamp")))
        json_object_set(content, "stamp", json_at(sync->row, "stamp"));
    return true;
}

static bool change_holds(const struct session_act *act, json_t *content, struct error *err) {
    json_auto_t *holds = holds_read(json_at(content, "hold"));
    if (act->kind == SESSION_ACT_UNHOLD)
        holds_remove(holds, json_text_at(act->value, "id"));
    else if (holds_have_room(holds, act->value, err))
        holds_add(holds, act->value);
    else
        return false;
    json_object_del(content, "hold");
    if (json_array_size(holds))
        json_object_update_new(content, json_pack("{sO sb}", "hold", holds, "wasHeld", true));
    return true;
}

static bool mark_erased(const struct session_sync *sync, json_t *content, struct error *err) {
    json_auto_t *holds = holds_read(json_at(content, "hold"));
    if (json_array_size(holds))
        return holds_refuse_erasure(holds, err);
    json_object_del(content, "stamp");
    json_object_del(content, "facts");
    json_object_del(content, "review");
    json_object_update_new(content, json_pack("{sO sO ss}", "record", sync->act.stub, "erasure",
                                              sync->act.value, "erasedOn", node_of(sync)->name));
    return true;
}

static bool decide(void *user, json_t *content, struct error *err) {
    const struct session_sync *sync = user;
    if (!publish(user, content, err))
        return false;
    if (sync->act.kind == SESSION_ACT_STAMP) {
        /* Of two timestamps, the earlier one proves more. */
        if (!json_at(content, "erasure") && !json_at(content, "stamp.token"))
            json_object_set(content, "stamp", sync->act.value);
        return true;
    }
    if (json_at(content, "erasure"))
        return error_set(err, ERR_CONFLICT, RECORD_BEING_ERASED);
    if (sync->act.kind == SESSION_ACT_ERASE)
        return mark_erased(sync, content, err);
    if (sync->act.kind == SESSION_ACT_REVIEW)
        return json_object_set(content, "review", sync->act.value) == 0;
    return change_holds(&sync->act, content, err);
}

static bool upload_if_due(struct session_sync *sync, struct error *err) {
    if (!is_set(sync, "own") || !is_set(sync, "sealed") || is_set(sync, "stored"))
        return true;
    if (!session_document_read(node_of(sync), sync->id, &sync->document, err) &&
        err->kind != ERR_NOT_FOUND)
        return false;
    if (is_stored(sync->document.content))
        return true;
    const struct node *node = node_of(sync);
    sync->upload = session_files_upload(node, node->data->sessions_fd, sync->id, err);
    return sync->upload != NULL;
}

static bool change_document(struct session_sync *sync,
                            bool (*edit)(void *user, json_t *content, struct error *err),
                            struct error *err) {
    return session_document_change(sync->index, sync->id, edit, sync, &sync->document, err);
}

static void plan_second_step(struct session_sync *sync) {
    const json_t *content = sync->document.content;
    bool is_uploaded = json_at(content, "files") && !json_at(content, "erasure");
    bool is_cached = json_is_integer(json_at(sync->row, "cached_bytes"));
    sync->erases = json_is_object(json_at(sync->row, "erasure")) && !is_set(sync, "erased");
    sync->adopts = is_uploaded && !is_cached &&
                   faccessat(node_of(sync)->data->sessions_fd, sync->id, F_OK, 0) == 0;
}

bool session_sync_write(struct session_sync *sync, struct error *err) {
    if (!session_index_do(sync->index, OWE, json_pack("[s]", sync->id), err) ||
        !read_row(sync, err))
        return false;
    if (sync->act.kind) {
        if (!catalog_flush(node_of(sync)->data->fd, err) || !change_document(sync, decide, err))
            return false;
        sync->is_decided = true;
    }
    if (!upload_if_due(sync, err))
        return false;
    /* If the document of another node's session has gone, nothing is left to do. */
    if ((!sync->act.kind || sync->upload) && !change_document(sync, publish, err))
        return err->kind == ERR_NOT_FOUND && !is_set(sync, "own");
    if (!read_row(sync, err))
        return false;
    plan_second_step(sync);
    return true;
}

/* An interrupted erasure has removed some files. Its purge reports any that is still locked. */
static bool lock_file(void *user, json_t *stored, struct error *err) {
    const struct session_sync *sync = user;
    const json_t *content = sync->document.content;
    return bucket_hold(node_of(sync)->bucket, stored, json_at(content, "hold"), err) ||
           (json_at(content, "erasure") && err->kind != ERR_UNAVAILABLE);
}

/* Another node may be doing the opposite. Each looks again afterwards, so the last one is right. */
static bool lock_files(struct session_sync *sync, struct error *err) {
    struct signed_document *document = &sync->document;
    if (!bucket_has_lock(node_of(sync)->bucket) || !json_at(document->content, "wasHeld"))
        return true;
    for (int64_t applied = 0; applied != document->revision;) {
        applied = document->revision;
        if (!parallel_requests_over(json_at(document->content, "files"), lock_file, sync, err) ||
            !session_document_read(node_of(sync), sync->id, document, err))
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

static bool erase(struct session_sync *sync, struct error *err) {
    struct bucket *bucket = node_of(sync)->bucket;
    AUTO_FREE char *key = session_document_key(sync->id);
    AUTO_FREE char *files = session_document_files_key(sync->id);
    bool is_purged = json_at(sync->document.content, "purged");
    if (!evidence_transfer_remove(sync->transfer, sync->id, err))
        return false;
    /* The session's own node purges in any case, because it may have been uploading meanwhile. */
    if ((!is_purged || is_set(sync, "own")) && !bucket_purge(bucket, files, false, err))
        return false;
    /* Retention erases all the time, so it leaves its sessions to the next snapshot. */
    if (!is_purged && json_at(sync->document.content, "erasure.key") &&
        !snapshot_head_forget(node_of(sync), sync->id, err))
        return false;
    /* The document's older versions go before it says "purged". Writing that leaves one more. */
    if (!is_purged &&
        (!bucket_purge(bucket, key, true, err) || !change_document(sync, mark_purged, err)))
        return false;
    return bucket_purge(bucket, key, true, err) &&
           session_index_do(sync->index, "UPDATE sessions SET erased = 1 WHERE id = ?",
                            json_pack("[s]", sync->id), err);
}

bool session_sync_carry_out(struct session_sync *sync, struct error *err) {
    if ((sync->erases || sync->adopts) && !audit_sync(sync->audit, err))
        return false;
    if (!lock_files(sync, err))
        return false;
    if (sync->erases && !erase(sync, err))
        return false;
    if (sync->adopts &&
        !evidence_transfer_adopt(sync->transfer, sync->id, sync->document.content, err))
        return false;
    bool has_ended = is_set(sync, "sealed") || json_is_object(json_at(sync->row, "erasure"));
    return session_index_do(sync->index, OWE_NO_MORE, json_pack("[sb]", sync->id, has_ended), err);
}
