#include "orchestrator/server/records/export.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "recorder/evidence/bag.h"
#include "recorder/evidence/index_page.h"

#define IDS_PER_ENTRY 1000

struct export {
    uv_loop_t *loop;
    int sessions_fd;
    json_t *order;                  /* bundle_write's request */
    struct minisign_secret signing; /* a copy for the thread, because the key may be rotated */
    result_fn *on_prepared;
    void *user;
    json_t *records, *query; /* copies, likewise */
    char by[TEXT_NAME_SIZE];
};

/* This also finds a session that is missing from the disk, before the bundle has begun. */
static bool make_index(void *user, struct error *err) {
    struct export *export = user;
    json_auto_t *sessions = json_array();
    size_t at;
    json_t *id;
    json_array_foreach (json_object_get(export->order, "ids"), at, id) {
        AUTO_FREE char *path = memory_format("%s/" BAG_TAG_MANIFEST, json_string_value(id));
        AUTO_BYTES struct bytes manifest = {.limit = 4 * KIB};
        if (!file_read(export->sessions_fd, path, &manifest, err))
            return error_set(err, ERR_SYSTEM, "%s; restore it from a backup", err->message);
        json_array_append_new(sessions, json_pack("{sO ss}", "id", id, "sha256",
                                                  crypto_digest(bytes_span(&manifest)).hex));
    }
    if (json_array_size(sessions) == 1)
        return true;
    json_auto_t *index = json_pack("{si ss ss sO* sO}", "formatVersion", BAG_FORMAT_VERSION,
                                   "exportedAt", clock_format(clock_wall_ms()).text, "exportedBy",
                                   export->by, "query", export->query, "sessions", sessions);
    AUTO_BYTES struct bytes page = {.limit = BAG_TEXT_LIMIT};
    if (!index_page_write(index, export->records, &page, err))
        return false;
    json_put(index, "pageSha256", json_string(crypto_digest(bytes_span(&page)).hex));
    AUTO_FREE char *text = json_pretty(index);
    AUTO_FREE char *signature = minisign_sign(&export->signing, span_of(text), "file:" BAG_INDEX);
    json_put(export->order, "extra",
             json_pack("{ss ss ss}", BAG_INDEX_PAGE, page.data, BAG_INDEX, text,
                       BAG_INDEX_SIGNATURE, signature));
    return true;
}

static void finish(void *user, const struct error *failure) {
    AUTO_FREE struct export *export = user;
    export->on_prepared(export->user, failure ? NULL : export->order, failure);
    json_decref(export->order);
    json_decref(export->records);
    json_decref(export->query);
}

static void on_timestamps_found(void *user, json_t *stamps, const struct error *failure) {
    struct export *export = user;
    if (failure) {
        finish(export, failure);
        return;
    }
    json_put(export->order, "stamps", json_deep_copy(stamps));
    job_run(export->loop, make_index, finish, export);
}

static bool write_audit_entries(struct audit_log *audit, const char *key, const json_t *ids,
                                struct error *err) {
    for (size_t from = 0; from < json_array_size(ids); from += IDS_PER_ENTRY) {
        json_t *some = json_array();
        for (size_t i = from; i < from + IDS_PER_ENTRY && i < json_array_size(ids); i++)
            json_array_append(some, json_array_get(ids, i));
        if (!audit_write(audit, key, "export", json_pack("{so}", "sessions", some), err))
            return false;
    }
    return true;
}

void export_prepare(uv_loop_t *loop, const struct data_folder *data, struct audit_log *audit,
                    struct session_store *store, const char *key, const json_t *records,
                    const json_t *query, result_fn *on_prepared, void *user) {
    json_t *ids = json_array();
    for (size_t i = 0; i < json_array_size(records); i++)
        json_array_append_new(ids, json_deep_copy(json_at(json_array_get(records, i), "id")));
    struct export *export = memory_new(sizeof *export);
    struct error err;
    *export = (struct export){loop,
                              data->sessions_fd,
                              json_pack("{so}", "ids", ids),
                              data->signing,
                              on_prepared,
                              .user = user,
                              .records = json_deep_copy(records),
                              .query = json_deep_copy(query)};
    TEXT_SET(export->by, key);
    if (write_audit_entries(audit, key, ids, &err))
        session_store_find_timestamps(store, ids, on_timestamps_found, export);
    else
        callback_done(loop, finish, export, &err);
}
