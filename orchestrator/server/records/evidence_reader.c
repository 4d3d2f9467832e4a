#include "orchestrator/server/records/evidence_reader.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/server/records/evidence_check.h"
#include "orchestrator/server/records/export.h"
#include "orchestrator/store/record.h"
#include "recorder/evidence/bag.h"

struct evidence_reader {
    uv_loop_t *loop;
    const struct data_folder *data;
    struct audit_log *audit;
    struct session_store *store;
    struct records *records;
};

struct opening {
    struct evidence evidence; /* first, because callers hold its address */
    const struct evidence_reader *reader;
    struct principal *principal;
    enum evidence_part part;
    char *file_id;
    json_t *query;   /* of a bundle, or NULL */
    json_t *record;  /* the first session's */
    json_t *fetched; /* the records that open_files was given, or NULL */
    bool is_abandoned;
    done_fn *on_open;
    void *user;
};

static const struct {
    unsigned roles;
    enum records_detail detail;
    bool needs_seal;
} parts[] = {
    [EVIDENCE_LOG] = {EVERYONE, RECORDS_BRIEF, false},
    [EVIDENCE_VIDEO] = {EVERYONE, RECORDS_BRIEF, false},
    [EVIDENCE_ARCHIVE] = {EVERYONE, RECORDS_BRIEF, true},
    [EVIDENCE_FILE] = {EVERYONE, RECORDS_WITH_USAGE, false},
    [EVIDENCE_DOWNLOADS] = {EVERYONE, RECORDS_WITH_USAGE, false},
    [EVIDENCE_BUNDLE] = {RECORD_KEEPERS, RECORDS_BRIEF, true},
    [EVIDENCE_REPORT] = {STAFF, RECORDS_BRIEF, true},
};

struct evidence_reader *evidence_reader_new(uv_loop_t *loop, const struct data_folder *data,
                                            struct audit_log *audit, struct session_store *store,
                                            struct records *records) {
    struct evidence_reader *reader = memory_new(sizeof *reader);
    *reader = (struct evidence_reader){loop, data, audit, store, records};
    return reader;
}

/* `what` names the viewing in the audit log. */
static bool open_viewed(struct opening *opening, const char *what, const char *name, int flags,
                        struct error *err) {
    const struct evidence_reader *reader = opening->reader;
    const char *id = json_text_at(opening->record, "id");
    if (!record_check_not_erased(opening->record, err) ||
        !audit_viewing(reader->audit, opening->principal->name, id, what, err))
        return false;
    /* Sealing may move the folder at any moment, so live/ comes first. */
    AUTO_FREE char *path = memory_format("%s/%s", id, name);
    int fd = file_open(reader->data->live_fd, path, flags, err);
    opening->evidence.fd = fd >= 0 ? fd : file_open(reader->data->sessions_fd, path, flags, err);
    return opening->evidence.fd >= 0;
}

static bool open_video(struct opening *opening, struct error *err) {
    if (!record_check_not_erased(opening->record, err))
        return false;
    bool is_open = open_viewed(opening, "video", BAG_VIDEO, O_RDONLY, err);
    if (is_open ? lseek(opening->evidence.fd, 0, SEEK_END) == 0 : err->kind == ERR_NOT_FOUND)
        return error_set(err, ERR_NOT_FOUND,
                         "the session has no video: recording.video is off, or it has only begun");
    return is_open;
}

static bool open_archive(struct opening *opening, struct error *err) {
    if (open_viewed(opening, "archive", BAG_ARCHIVE, O_RDONLY, err))
        return true;
    if (err->kind == ERR_NOT_FOUND)
        error_set(err, ERR_NOT_FOUND,
                  "the session has no archive; set recording.archive in its identity's policy");
    return false;
}

static bool open_file(struct opening *opening, struct error *err) {
    json_t *files = json_at(opening->record, "files"), *file = NULL;
    for (size_t i = 0; i < json_array_size(files); i++)
        if (text_equals(json_text_at(json_array_get(files, i), "id"), opening->file_id))
            file = json_array_get(files, i);
    if (!file)
        return error_set(err, ERR_NOT_FOUND,
                         "the session has no such file; its /files route lists them");
    const char *path = json_text_or(file, "path", "");
    if (!text_starts(path, BAG_FILES "/") || !text_is_name(path + sizeof BAG_FILES))
        return error_set(err, ERR_DENIED, "this file was not kept: %s",
                         json_text_or(file, "reason", ""));
    AUTO_FREE char *what = memory_format("file %s", path + sizeof BAG_FILES);
    opening->evidence.about = json_incref(file);
    return open_viewed(opening, what, path, O_RDONLY, err);
}

static bool open_part(struct opening *opening, struct error *err) {
    switch (opening->part) {
    case EVIDENCE_VIDEO:
        return open_video(opening, err);
    case EVIDENCE_ARCHIVE:
        return open_archive(opening, err);
    case EVIDENCE_FILE:
        return open_file(opening, err);
    case EVIDENCE_DOWNLOADS:
        opening->evidence.about = json_pack("{sO*}", "files", json_at(opening->record, "files"));
        return open_viewed(opening, "downloads", ".", O_RDONLY | O_DIRECTORY, err);
    default:
        return open_viewed(opening, "log", BAG_ACTIONS, O_RDONLY, err);
    }
}

static void on_described(void *user, json_t *about, const struct error *failure) {
    struct opening *opening = user;
    opening->evidence.about = json_incref(about);
    opening->on_open(opening->user, failure);
}

static void open_bundle(struct opening *opening) {
    const struct evidence_reader *reader = opening->reader;
    struct error err;
    opening->evidence.fd = file_open(reader->data->sessions_fd, ".", O_RDONLY | O_DIRECTORY, &err);
    if (opening->evidence.fd < 0)
        opening->on_open(opening->user, &err);
    else
        export_prepare(reader->loop, reader->data, reader->audit, reader->store,
                       opening->principal->name, opening->fetched, opening->query, on_described,
                       opening);
}

static void on_timestamp_found(void *user, json_t *stamps, const struct error *failure) {
    struct opening *opening = user;
    if (failure) {
        opening->on_open(opening->user, failure);
        return;
    }
    json_t *order = json_pack("{sO sO*}", "id", json_at(opening->record, "id"), "late",
                              json_at(json_array_get(stamps, 0), "stamp"));
    evidence_check_run(opening->reader->loop, opening->reader->data->fd, "verify", order,
                       on_described, opening);
}

/* The role is checked again, because the key may have been revoked while the folders came. */
static void on_files_here(void *user, const struct error *failure) {
    struct opening *opening = user;
    struct error err;
    if (failure || !principal_check(opening->principal, parts[opening->part].roles, NULL, &err)) {
        opening->on_open(opening->user, failure ?: &err);
    } else if (opening->part == EVIDENCE_BUNDLE) {
        open_bundle(opening);
    } else if (opening->part == EVIDENCE_REPORT) {
        json_auto_t *ids = json_pack("[O]", json_at(opening->record, "id"));
        session_store_find_timestamps(opening->reader->store, ids, on_timestamp_found, opening);
    } else {
        opening->on_open(opening->user, open_part(opening, &err) ? NULL : &err);
    }
}

static void on_records_found(void *user, json_t *records, const struct error *failure) {
    struct opening *opening = user;
    struct session_store *store = opening->reader->store;
    struct error erased;
    opening->record = json_incref(json_array_get(records, 0));
    /* An erased session has no folder to fetch, and each part gives its own refusal. */
    if (failure || !record_check_not_erased(opening->record, &erased)) {
        on_files_here(opening, failure);
        return;
    }
    opening->fetched = json_incref(records);
    store->ops->open_files(store, records, &opening->is_abandoned, on_files_here, opening);
}

static void on_session_found(void *user, json_t *session, const struct error *failure) {
    const struct opening *opening = user;
    json_t *record = json_at(session, "record");
    struct error err;
    if (!failure && parts[opening->part].needs_seal && !record_check_sealed(record, &err))
        failure = &err;
    json_auto_t *records = json_pack("[O*]", record);
    on_records_found(user, records, failure);
}

/* Returns false if the principal lacks the role, and then sees to the callback. */
static bool begin(struct opening *opening, struct principal *principal) {
    struct error err;
    opening->evidence.fd = -1;
    opening->principal = principal_ref(principal);
    if (principal_check(principal, parts[opening->part].roles, NULL, &err))
        return true;
    callback_done(opening->reader->loop, opening->on_open, opening->user, &err);
    return false;
}

struct evidence *evidence_open(struct evidence_reader *reader, struct principal *principal,
                               const char *id, enum evidence_part part, const char *file_id,
                               done_fn *on_open, void *user) {
    struct opening *opening = memory_new(sizeof *opening);
    *opening = (struct opening){.reader = reader,
                                .part = part,
                                .file_id = memory_text(file_id ?: ""),
                                .on_open = on_open,
                                .user = user};
    if (begin(opening, principal))
        records_find(reader->records, principal, id, parts[part].detail, on_session_found, opening);
    return &opening->evidence;
}

struct evidence *evidence_open_bundle(struct evidence_reader *reader, struct principal *principal,
                                      const json_t *ids, const json_t *query, done_fn *on_open,
                                      void *user) {
    static const struct error none = {ERR_INVALID, "ids: name at least one session"};
    struct opening *opening = memory_new(sizeof *opening);
    *opening = (struct opening){.reader = reader,
                                .part = EVIDENCE_BUNDLE,
                                .query = json_deep_copy(query),
                                .on_open = on_open,
                                .user = user};
    if (!begin(opening, principal))
        return &opening->evidence;
    if (json_array_size(ids))
        records_find_sealed(reader->records, principal, ids, on_records_found, opening);
    else
        callback_done(reader->loop, on_open, user, &none);
    return &opening->evidence;
}

void evidence_abandon(struct evidence *evidence) {
    ((struct opening *)evidence)->is_abandoned = true;
}

void evidence_close(struct evidence *evidence) {
    AUTO_FREE struct opening *opening = (struct opening *)evidence;
    struct session_store *store = opening->reader->store;
    if (opening->fetched)
        store->ops->close_files(store, opening->fetched);
    drop_fd(&evidence->fd);
    json_decref(evidence->about);
    json_decref(opening->fetched);
    json_decref(opening->record);
    json_decref(opening->query);
    principal_unref(opening->principal);
    free(opening->file_id);
}
