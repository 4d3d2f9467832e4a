#include "orchestrator/server/evidence/export.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/data/audit.h"
#include "orchestrator/fleet/records/cache.h"
#include "orchestrator/server/access/keys.h"
#include "orchestrator/server/api/send_output.h"
#include "orchestrator/server/evidence/late_timestamps.h"
#include "recorder/evidence/bag.h"

#define IDS_PER_ENTRY 1000

struct export {
    struct request *request;
    struct server *server;
    json_t *order; /* bundle_write's request */
    /* Copies for the thread, as the one key may be rotated and the other revoked. */
    struct minisign_secret signing;
    char by[TEXT_NAME_SIZE];
};

static bool start_child(struct export *export, struct error *err) {
    const json_t *ids = json_object_get(export->order, "ids");
    AUTO_FREE char *headers = memory_format(
        "Content-Type: application/zip\r\nContent-Disposition: attachment; filename=\"%s.zip\"\r\n",
        json_array_size(ids) > 1 ? "vitrine-sessions" : json_string_value(json_array_get(ids, 0)));
    return send_output(export->request, "pack", export->order, export->server->data.sessions_fd,
                       headers, err);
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
                                   export->by, "sessions", sessions);
    AUTO_FREE char *text = json_pretty(index);
    AUTO_FREE char *signature = minisign_sign(&export->signing, span_of(text), "file:" BAG_INDEX);
    json_put(export->order, "extra",
             json_pack("{ss ss}", BAG_INDEX, text, BAG_INDEX_SIGNATURE, signature));
    return true;
}

static void indexed(void *user, const struct error *failure) {
    struct export *export = user;
    struct error err;
    if (failure || !start_child(export, &err))
        http_reply_error(export->request, failure ? failure : &err);
    free(export);
}

static void stamps_found(void *user, json_t *rows, const struct error *failure) {
    struct export *export = user;
    json_put(export->order, "stamps", json_deep_copy(rows));
    if (failure)
        indexed(export, failure);
    else
        job_run(export->server->loop, make_index, indexed, export);
}

bool export_send(struct request *request, const json_t *ids, struct error *err) {
    if (cache_defers_all(request, ids, export_send))
        return true;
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
    *export = (struct export){request, request->owner, request->state,
                              ((struct server *)request->owner)->data.signing, ""};
    TEXT_SET(export->by, key_name(request->key));
    late_timestamps_find(export->server, ids, stamps_found, export);
    return true;
}
