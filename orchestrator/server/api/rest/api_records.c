#include "orchestrator/server/api/rest/api_records.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/schema.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/data/search.h"
#include "orchestrator/fleet/records/cache.h"
#include "orchestrator/fleet/records/session_store.h"
#include "orchestrator/http/send_file.h"
#include "orchestrator/server/api/rest/api_sessions.h"
#include "orchestrator/server/api/send_log.h"
#include "orchestrator/server/api/send_output.h"
#include "orchestrator/server/evidence/export.h"
#include "recorder/evidence/bag.h"

/* Sealing moves the folder at any moment, but only one way. */
static int open_record(const struct request *request, const char *name, int flags,
                       struct error *err) {
    const struct server *server = request->owner;
    AUTO_FREE char *path = memory_format("%s/%s", request->params[0], name);
    int fd = file_open(server->data.live_fd, path, flags, err);
    return fd >= 0 ? fd : file_open(server->data.sessions_fd, path, flags, err);
}

static bool may_view(const struct request *request, const json_t *record, const char *what,
                     struct error *err) {
    return api_check_not_erased(record, err) && audit_viewing(request, what, err);
}

static bool send_actions(struct request *request, const json_t *record, struct error *err) {
    if (cache_defers(request, record, send_actions))
        return true;
    int64_t after = 0;
    if (!send_log_position(request, &after, err) || !may_view(request, record, "log", err))
        return false;
    int fd = open_record(request, BAG_ACTIONS, O_RDONLY, err);
    if (fd >= 0)
        send_log(request, fd, after,
                 span_contains(span_of(http_header(request, "accept")), "text/event-stream"));
    return fd >= 0;
}

bool api_actions(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return api_with_session(request, false, send_actions, err);
}

static bool send_logs(struct request *request, const json_t *record, struct error *err) {
    if (cache_defers(request, record, send_logs))
        return true;
    if (!send_output_has_room(request, err) || !may_view(request, record, "log", err))
        return false;
    AUTO_FD int fd = open_record(request, BAG_ACTIONS, O_RDONLY, err);
    json_auto_t *order = json_pack("{ss}", "id", request->params[0]);
    return fd >= 0 &&
           send_output(request, "logs", order, fd, "Content-Type: application/json\r\n", err);
}

bool api_logs(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return api_with_session(request, false, send_logs, err);
}

static bool send_downloads(struct request *request, const json_t *record, struct error *err) {
    if (cache_defers(request, record, send_downloads))
        return true;
    if (!send_output_has_room(request, err) || !may_view(request, record, "downloads", err))
        return false;
    AUTO_FD int folder = open_record(request, ".", O_RDONLY | O_DIRECTORY, err);
    json_auto_t *order = json_pack("{sO*}", "files", json_object_get(record, "files"));
    AUTO_FREE char *headers =
        memory_format("Content-Type: application/zip\r\n"
                      "Content-Disposition: attachment; filename=\"%s-downloads.zip\"\r\n",
                      request->params[0]);
    return folder >= 0 && send_output(request, "downloads", order, folder, headers, err);
}

bool api_downloads(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return api_with_session(request, true, send_downloads, err);
}

static bool send_video(struct request *request, const json_t *record, struct error *err) {
    if (cache_defers(request, record, send_video))
        return true;
    if (!may_view(request, record, "video", err))
        return false;
    AUTO_FD int fd = open_record(request, BAG_VIDEO, O_RDONLY, err);
    if (fd < 0 ? err->kind == ERR_NOT_FOUND : lseek(fd, 0, SEEK_END) == 0)
        return error_set(err, ERR_NOT_FOUND,
                         "the session has no video: recording.video is off, or it has only begun");
    return fd >= 0 && send_file(request, take_fd(&fd), "Content-Type: video/mp4\r\n", err);
}

bool api_video(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return api_with_session(request, false, send_video, err);
}

static bool list_files(struct request *request, const json_t *record, struct error *err) {
    if (!api_check_not_erased(record, err) || !api_check_not_lost(record, err))
        return false;
    json_t *files = json_deep_copy(json_object_get(record, "files"));
    http_reply_json(request, 200, files ? files : json_array());
    return true;
}

bool api_files_list(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return api_with_session(request, true, list_files, err);
}

/* Always as an attachment of no type: a page that an agent downloaded must never render here. */
static bool send_kept_file(struct request *request, const json_t *record, struct error *err) {
    if (cache_defers(request, record, send_kept_file))
        return true;
    const json_t *files = json_object_get(record, "files"), *file = NULL;
    for (size_t i = 0; i < json_array_size(files); i++)
        if (text_equals(json_text_at(json_array_get(files, i), "id"), request->params[1]))
            file = json_array_get(files, i);
    const char *path = json_text_at(file, "path");
    if (!file)
        return error_set(err, ERR_NOT_FOUND,
                         "the session has no such file; its /files route lists them");
    if (!text_starts(path, BAG_FILES "/") || !text_is_name(path + sizeof BAG_FILES))
        return error_set(err, ERR_DENIED, "this file was not kept: %s",
                         json_text_or(file, "reason", ""));
    AUTO_BYTES struct bytes name = {.limit = 4 * KIB};
    if (!url_encode(json_span(json_object_get(file, "name")), &name, err))
        return false;
    AUTO_FREE char *headers = memory_format(
        "Content-Type: application/octet-stream\r\nContent-Security-Policy: sandbox\r\n"
        "Content-Disposition: attachment; filename=\"%s\"; filename*=UTF-8''%s\r\n",
        path + sizeof BAG_FILES, name.data);
    AUTO_FREE char *what = memory_format("file %s", path + sizeof BAG_FILES);
    int fd = may_view(request, record, what, err) ? open_record(request, path, O_RDONLY, err) : -1;
    return fd >= 0 && send_file(request, fd, headers, err);
}

bool api_file_get(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return api_with_session(request, true, send_kept_file, err);
}

static bool send_evidence(struct request *request, const json_t *record, struct error *err) {
    json_auto_t *ids = json_pack("[O]", json_object_get(record, "id"));
    return api_check_sealed(record, err) && export_send(request, ids, err);
}

bool api_evidence(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return api_with_session(request, false, send_evidence, err);
}

static void stamp_found(void *user, json_t *rows, const struct error *failure) {
    struct request *request = user;
    struct error err;
    if (failure || !audit_run_check(request, "verify",
                                    json_pack("{ss sO*}", "id", request->params[0], "late",
                                              json_at(json_array_get(rows, 0), "stamp")),
                                    &err))
        http_reply_error(request, failure ?: &err);
}

static bool verify(struct request *request, const json_t *record, struct error *err) {
    json_auto_t *ids = json_pack("[O]", json_object_get(record, "id"));
    if (!api_check_sealed(record, err))
        return false;
    if (!cache_defers(request, record, verify))
        late_timestamps_find(request->owner, ids, stamp_found, request);
    return true;
}

bool api_verify(struct server *server, struct request *request, struct error *err) {
    (void)server;
    return api_with_session(request, false, verify, err);
}

/* Of another node's session, this one cannot tell whether it still runs. */
static bool check_exportable(const struct server *server, const json_t *record, struct error *err) {
    const char *id = json_text_at(record, "id");
    if (server->fleet && !json_text_at(record, "endReason") && !sessions_find(server->sessions, id))
        return error_set(err, ERR_CONFLICT,
                         "the session %s is not in the bucket yet; end it if it still runs, or "
                         "try again once its node has uploaded it",
                         id);
    return api_check_sealed(record, err);
}

static bool export_rows(struct request *request, const json_t *rows, struct error *err) {
    json_auto_t *ids = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *record = json_object_get(row, "record");
        if (!json_is_object(record) || !api_may_see(request->key, record))
            return api_session_not_found(json_text_at(row, "id"), err);
        if (!check_exportable(request->owner, record, err))
            return false;
        json_array_append(ids, json_object_get(row, "id"));
    }
    return export_send(request, ids, err);
}

static void export_found(void *user, json_t *rows, const struct error *failure) {
    struct error err;
    if (failure || !export_rows(user, rows, &err))
        http_reply_error(user, failure ? failure : &err);
}

static void find_exported(void *user, bool in_bucket, const struct error *failure) {
    (void)in_bucket;
    struct request *request = user;
    if (failure)
        http_reply_error(request, failure);
    else
        catalog_run(((struct server *)request->owner)->catalog,
                    "SELECT DISTINCT asked.value AS id, " SEARCH_RECORD
                    " FROM json_each(?) AS asked "
                    "LEFT JOIN sessions ON sessions.id = asked.value",
                    json_pack("[O]", request->state), export_found, request);
}

bool api_export(struct server *server, struct request *request, struct error *err) {
    static const struct schema id = {.type = SCHEMA_TEXT, .max = 128};
    static const struct schema fields[] = {
        {.key = "ids",
         .type = SCHEMA_LIST,
         .required = true,
         .item = &id,
         .max = EXPORT_MAX_SESSIONS},
        {0},
    };
    json_auto_t *body = http_read_json(request, fields, err);
    if (!body)
        return false;
    if (!json_array_size(json_object_get(body, "ids")))
        return error_set(err, ERR_INVALID, "ids: name at least one session");
    request->state = json_incref(json_object_get(body, "ids"));
    if (server->fleet)
        archive_look_up_all(server->fleet, request->state, find_exported, request);
    else
        find_exported(request, false, NULL);
    return true;
}
