#include "orchestrator/fleet/import/import_evidence.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/data/holds.h"
#include "orchestrator/fleet/records/audit_segment.h"
#include "orchestrator/fleet/records/session_document.h"
#include "orchestrator/fleet/records/session_files.h"
#include "orchestrator/s3/bucket_list.h"
#include "orchestrator/s3/parallel_requests.h"
#include "orchestrator/store/record.h"
#include "recorder/evidence/audit_check.h"
#include "recorder/evidence/bag.h"

#define NEXT_ROWS                                                                              \
    "SELECT number, id, record_json, hold_json, review_json, stamp_json, erasure_json,"        \
    " (SELECT json_group_array(fact) FROM facts WHERE number = sessions.number) AS facts_json" \
    " FROM sessions WHERE number > ? ORDER BY number LIMIT 256"

struct session {
    const struct import_job *job;
    const char *id;
    const json_t *row;
    json_t *record, *upload;
};

static json_t *object_at(const json_t *row, const char *column) {
    return json_is_object(json_at(row, column)) ? json_at(row, column) : NULL;
}

/* If the document has files, an earlier attempt sent them, and the nodes finish the erasure. */
static void mark_erased(const struct session *session, json_t *content) {
    json_object_del(content, "stamp");
    json_object_del(content, "facts");
    json_object_del(content, "review");
    json_object_update_new(
        content, json_pack("{so sO ss so*}", "record", record_stub(session->record), "erasure",
                           json_at(session->row, "erasure"), "erasedOn", AUDIT_IMPORTED_NODE,
                           "purged", json_at(content, "files") ? NULL : json_true()));
}

static void add_holds(const struct session *session, json_t *content) {
    json_auto_t *holds = holds_read(json_at(content, "hold"));
    json_auto_t *own = holds_read(json_at(session->row, "hold"));
    size_t index;
    json_t *hold;
    json_array_foreach (own, index, hold) {
        import_rename(session->job, "keys", hold, "key");
        holds_add(holds, hold);
    }
    if (json_array_size(holds))
        json_object_update_new(content, json_pack("{sO sb}", "hold", holds, "wasHeld", true));
}

/* What the fleet has decided since an earlier attempt stands. */
static bool describe(void *user, json_t *content, struct error *err) {
    const struct session *session = user;
    const json_t *row = session->row;
    const char *instance = session->job->source->instance;
    if (!json_object_size(content))
        json_object_update_new(
            content, json_pack("{ss ss}", "node", AUDIT_IMPORTED_NODE, "instance", instance));
    if (!text_equals(json_text_at(content, "instance"), instance))
        return error_set(err, ERR_CONFLICT, "the fleet has another session with this id");
    if (json_at(content, "erasure"))
        return true;
    if (object_at(row, "erasure")) {
        if (!json_at(content, "hold"))
            mark_erased(session, content);
        return true;
    }
    json_object_update_new(
        content, json_pack("{sO sO}", "record", session->record, "facts", json_at(row, "facts")));
    json_object_update_missing(content, session->upload);
    add_holds(session, content);
    if (object_at(row, "review") &&
        strcmp(json_text_or(row, "review.time", ""), json_text_or(content, "review.time", "")) > 0)
        json_object_set(content, "review", json_at(row, "review"));
    if (object_at(row, "stamp") && !json_at(content, "stamp.token"))
        json_object_set(content, "stamp", json_at(row, "stamp"));
    return true;
}

static bool lock_files(const struct node *node, const json_t *content, struct error *err) {
    const json_t *files = json_at(content, "hold") ? json_at(content, "files") : NULL;
    for (size_t i = 0; i < json_array_size(files); i++)
        if (!bucket_hold(node->bucket, json_array_get(files, i), true, err))
            return false;
    return true;
}

static bool has_folder(const struct session *session) {
    AUTO_FREE char *path = memory_format("%s/" BAG_TAG_MANIFEST, session->id);
    int folder = session->job->source->data.sessions_fd;
    return folder >= 0 && (faccessat(folder, path, F_OK, 0) == 0 || errno != ENOENT);
}

/* The files come before the document, so a document in the bucket means that they are whole. Sets
 * the row's "outcome" to the name of a count in the report. */
static bool copy_session(struct session *session, json_t *row, struct error *err) {
    const struct import_job *job = session->job;
    AUTO_DOCUMENT struct signed_document document = {0};
    AUTO_FREE char *files = session_document_files_key(session->id);
    bool is_erased = object_at(row, "erasure");
    bool is_new = !session_document_read(job->node, session->id, &document, err);
    if (is_new && err->kind != ERR_NOT_FOUND)
        return false;
    bool is_missing = is_new && !is_erased && !has_folder(session);
    json_put(row, "outcome", json_string(is_missing ? "missing" : is_new ? "sessions" : "kept"));
    if (is_missing)
        return true;
    if (!is_new && job->is_repeat)
        return lock_files(job->node, document.content, err);
    if (is_new && is_erased && !bucket_purge(job->node->bucket, files, false, err))
        return false;
    if (is_new && !is_erased) {
        session->upload =
            session_files_upload(job->node, job->source->data.sessions_fd, session->id, err);
        if (!session->upload)
            return false;
    }
    return session_document_publish(job->node, session->id, describe, session, &document, err) &&
           lock_files(job->node, document.content, err);
}

/* Access follows the record's names. The sealed files keep the old ones. */
static bool copy_row(void *user, json_t *row, struct error *err) {
    struct session session = {user, json_text_or(row, "id", ""), row, json_at(row, "record"), NULL};
    if (!text_is_name(session.id) || !json_is_object(session.record))
        return error_set(err, ERR_CONFLICT,
                         "the catalog's row of the session %.80s is damaged; run `vitrine catalog "
                         "rebuild`",
                         session.id);
    import_rename(session.job, "identities", session.record, "identity");
    import_rename(session.job, "keys", session.record, "key");
    bool ok = copy_session(&session, row, err);
    json_decref(session.upload);
    return ok || error_prefix(err, "session %s", session.id);
}

static bool copy_sessions(const struct import_job *job, struct error *err) {
    for (json_int_t after = INT64_MIN;;) {
        json_auto_t *rows =
            catalog_run_now(job->source->catalog, NEXT_ROWS, json_pack("[I]", after), err);
        if (!json_array_size(rows))
            return rows != NULL;
        if (!parallel_requests_over(rows, copy_row, (void *)job, err))
            return false;
        size_t index;
        json_t *row;
        json_array_foreach (rows, index, row) {
            import_count(job, json_text_at(row, "outcome"));
            after = json_int_or(row, "number", 0);
        }
    }
}

/* A crash may have left half a line, which the server would cut off at its next start. */
static int64_t end_of_last_line(int fd) {
    char piece[4 * KIB];
    for (int64_t end = lseek(fd, 0, SEEK_END); end > 0;) {
        int64_t from = end > (int64_t)sizeof piece ? end - (int64_t)sizeof piece : 0;
        if (pread(fd, piece, (size_t)(end - from), from) != end - from)
            return -1;
        const char *newline = memrchr(piece, '\n', (size_t)(end - from));
        if (newline)
            return from + (newline - piece) + 1;
        end = from;
    }
    return 0;
}

static bool copy_audit_log(const struct import_job *job, struct error *err) {
    AUTO_FD int fd = file_open(job->source->data.fd, AUDIT_LOG, O_RDONLY, err);
    if (fd < 0)
        return false;
    AUTO_FREE char *block = memory_new(AUDIT_BLOCK_BYTES);
    struct audit_place place = {AUDIT_IMPORTED_NODE, job->source->instance, 0};
    int64_t size = end_of_last_line(fd);
    if (size < 0)
        return error_set(err, ERR_SYSTEM, "cannot read " AUDIT_LOG ": %m");
    for (; place.from < size; place.from += AUDIT_BLOCK_BYTES) {
        int64_t left = size - place.from;
        size_t len = (size_t)(left < AUDIT_BLOCK_BYTES ? left : AUDIT_BLOCK_BYTES);
        if (pread(fd, block, len, place.from) != (ssize_t)len)
            return error_set(err, ERR_SYSTEM, "cannot read " AUDIT_LOG ": %m");
        if (!audit_segment_put(job->node, place, (struct span){block, len}, err))
            return false;
    }
    json_auto_t *end = json_pack("{sI sI}", "bytes", (json_int_t)size, "notUploaded",
                                 (json_int_t)json_int_or(job->report, "missing", 0));
    AUTO_FREE char *key = audit_segment_end_key(place.instance);
    return signed_document_write(&job->node->documents, key, end, err);
}

bool import_evidence_copy(const struct import_job *job, struct error *err) {
    return copy_sessions(job, err) && copy_audit_log(job, err);
}
