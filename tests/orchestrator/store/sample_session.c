#include "tests/orchestrator/store/sample_session.h"

#include "base/clock.h"
#include "base/text.h"
#include "recorder/evidence/audit_check.h"
#include "recorder/evidence/bag.h"
#include "tests/support/unit.h"

json_t *sample_create(struct storage *storage, json_t *fields) {
    static int64_t created_ms;
    created_ms = (created_ms ?: clock_wall_ms()) + 1;
    json_t *record =
        json_pack("{so ss ss ss sb ss s{ss}}", "id",
                  json_sprintf("%s-%020llx", backend_node(), (long long)created_ms), "identity",
                  "default", "key", "robot", "status", "PENDING", "sealed", false, "createdAt",
                  clock_format(created_ms).text, "userMetadata", "kind", "sample");
    json_object_update_new(record, fields);
    json_auto_t *policy = json_pack("{ss}", "name", "default");
    struct outcome created = {0};
    storage->sessions->ops->create(storage->sessions, record, policy, outcome_done, &created);
    cr_assert(backend_await(&created), "%s", created.failure.message);
    return record;
}

void sample_seal(struct storage *storage, json_t *record, const json_t *sealed) {
    struct error err;
    AUTO_FD int folder =
        file_make_folder(backend_data()->sessions_fd, json_text_at(record, "id"), &err);
    cr_assert(file_write(folder, BAG_TAG_MANIFEST, SPAN("a manifest\n"), &err), "%s", err.message);
    json_object_update_new(record, json_pack("{ss ss sb}", "status", "COMPLETED", "endReason",
                                             "released", "sealed", true));
    struct session_update update = {.change = SESSION_ENDED, .record = record, .sealed = sealed};
    struct outcome updated = {0};
    storage->sessions->ops->update(storage->sessions, &update, outcome_done, &updated);
    cr_assert(backend_await(&updated), "%s", updated.failure.message);
}

json_t *sample_create_sealed(struct storage *storage, json_t *fields) {
    json_t *record = sample_create(storage, fields);
    sample_seal(storage, record, NULL);
    return record;
}

json_t *sample_find(struct storage *storage, const json_t *record) {
    json_auto_t *ids = json_pack("[O]", json_at(record, "id"));
    struct outcome found = {0};
    storage->sessions->ops->find(storage->sessions, ids, SESSION_FIND_KNOWN, outcome_result,
                                 &found);
    cr_assert(backend_await(&found), "%s", found.failure.message);
    json_auto_t *rows = found.result;
    return json_incref(json_at(json_array_get(rows, 0), "record"));
}

bool sample_has_folder(const json_t *record) {
    return faccessat(backend_data()->sessions_fd, json_text_at(record, "id"), F_OK, 0) == 0;
}

void sample_await_erasure(struct storage *storage, const json_t *record) {
    BACKEND_UNTIL(!sample_has_folder(record));
    for (;;) {
        json_auto_t *stored = sample_find(storage, record);
        if (json_at(stored, "erased.time") && !json_at(stored, "userMetadata"))
            return;
    }
}

size_t sample_count_audit(const char *type, const json_t *record) {
    AUTO_BYTES struct bytes log = {.limit = MIB};
    struct error err;
    size_t count = 0;
    cr_assert(file_read(backend_data()->fd, AUDIT_LOG, &log, &err), "%s", err.message);
    for (struct span rest = bytes_span(&log); rest.len;) {
        struct span line = span_cut(&rest, '\n');
        json_auto_t *entry = json_loadb(line.data, line.len, 0, NULL);
        count += text_equals(json_text_at(entry, "type"), type) &&
                 text_equals(json_text_at(entry, "session"), json_text_at(record, "id"));
    }
    return count;
}
