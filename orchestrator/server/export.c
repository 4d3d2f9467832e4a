#include "orchestrator/server/export.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/stream.h"
#include "orchestrator/server/audit.h"
#include "orchestrator/server/keys.h"
#include "recorder/bag.h"

#define IDS_PER_ENTRY 1000

struct export {
    struct request *request;
    struct server *server;
    json_t *order; /* bundle_write's request */
    struct stream *stream;
    int awaited; /* the child's exit and the end of its output */
    bool whole;
    struct minisign_secret signing; /* a copy for the thread, as the key may be rotated */
};

static void step(struct export *export) {
    if (--export->awaited)
        return;
    http_end(export->request, export->whole);
    free(export);
}

static void on_output(void *user, struct span data) {
    struct export *export = user;
    stream_pause(export->stream, !http_write(export->request, data));
}

static void on_output_end(void *user, bool failed) {
    struct export *export = user;
    export->whole &= !failed;
    stream_close(export->stream);
    export->stream = NULL;
}

static void on_output_closed(void *user) {
    step(user);
}

static void on_child_exit(void *user, int status) {
    ((struct export *)user)->whole &= status == 0;
    step(user);
}

static void on_client_drain(void *user) {
    struct export *export = user;
    if (export->stream)
        stream_pause(export->stream, false);
}

static void on_client_gone(void *user) {
    on_output_end(user, true); /* the child's next write fails, and it ends */
}

static bool start_child(struct export *export, struct error *err) {
    static const struct stream_events events = {on_output, NULL, on_output_end, on_output_closed};
    struct server *server = export->server;
    struct path program;
    AUTO_FD int ours = -1, theirs = -1;
    if (!process_find_helper("vitrine-evidence", &program, err) ||
        !process_socket_pair(&ours, &theirs, err))
        return false;
    const char *argv[] = {program.text, "pack", NULL};
    int fds[] = {theirs, theirs, STDERR_FILENO, server->data.sessions_fd};
    struct process_spec spec = {argv, fds, COUNT(fds), true, on_child_exit, export};
    if (!process_start(server->loop, &spec, err))
        return false;
    AUTO_FREE char *order = json_compact(export->order);
    export->stream = stream_new(server->loop, take_fd(&ours), &events, export);
    stream_write(export->stream, span_of(order));
    stream_shutdown(export->stream);
    const json_t *ids = json_object_get(export->order, "ids");
    AUTO_FREE char *headers = memory_format(
        "Content-Type: application/zip\r\nContent-Disposition: attachment; filename=\"%s.zip\"\r\n",
        json_array_size(ids) > 1 ? "vitrine-sessions" : json_string_value(json_array_get(ids, 0)));
    http_begin(export->request, 200, headers, -1,
               &(struct http_flow){on_client_drain, on_client_gone, export});
    return true;
}

/* Also finds a session that is missing from the disk, while an error can still be sent. */
static bool make_index(void *user, struct error *err) {
    struct export *export = user;
    const struct data_folder *data = &export->server->data;
    json_auto_t *sessions = json_array();
    size_t at;
    json_t *id;
    json_array_foreach (json_object_get(export->order, "ids"), at, id) {
        AUTO_FREE char *path = memory_format("%s/" BAG_TAG_MANIFEST, json_string_value(id));
        AUTO_BYTES struct bytes manifest = {.limit = 4 * KIB};
        if (!file_read(data->sessions_fd, path, &manifest, err))
            return error_set(err, ERR_SYSTEM, "%s; restore it from a backup", err->message);
        json_array_append_new(sessions, json_pack("{sO ss}", "id", id, "sha256",
                                                  crypto_digest(bytes_span(&manifest)).hex));
    }
    if (json_array_size(sessions) == 1)
        return true;
    json_auto_t *index = json_pack("{si ss ss sO}", "formatVersion", BAG_FORMAT_VERSION,
                                   "exportedAt", clock_format(clock_wall_ms()).text, "exportedBy",
                                   key_name(export->request->key), "sessions", sessions);
    AUTO_FREE char *text = json_pretty(index);
    AUTO_FREE char *signature = minisign_sign(&export->signing, span_of(text), "file:" BAG_INDEX);
    json_put(export->order, "extra",
             json_pack("{ss ss}", BAG_INDEX, text, BAG_INDEX_SIGNATURE, signature));
    return true;
}

static void indexed(void *user, const struct error *failure) {
    struct export *export = user;
    struct error err;
    if (!failure && start_child(export, &err))
        return;
    http_reply_error(export->request, failure ? failure : &err);
    free(export);
}

bool export_send(struct request *request, json_t *ids, struct error *err) {
    for (size_t from = 0; from < json_array_size(ids); from += IDS_PER_ENTRY) {
        json_t *some = json_array();
        for (size_t i = from; i < from + IDS_PER_ENTRY; i++)
            json_array_append(some, json_array_get(ids, i));
        if (!audit_write(request->owner, key_name(request->key), "export",
                         json_pack("{so}", "sessions", some), err))
            return false;
    }
    struct export *export = memory_new(sizeof *export);
    json_decref(request->state);
    request->state = json_pack("{so}", "ids", json_deep_copy(ids));
    *export = (struct export){request, request->owner, request->state, .awaited = 2, .whole = true};
    export->signing = export->server->data.signing;
    job_run(export->server->loop, make_index, indexed, export);
    return true;
}
