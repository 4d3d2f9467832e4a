#include "orchestrator/fleet/records/records.h"

#include "base/clock.h"
#include "base/memory.h"
#include "orchestrator/fleet/records/session_index.h"

#define MARKER_ATTEMPTS 3

char *records_key(const char *id) {
    return memory_format(RECORDS "%s.json", id);
}

char *records_files_key(const char *id) {
    return memory_format("sessions/%s/", id);
}

/* One that took long may bear a time that the other nodes have passed, so another follows it. */
static bool leave_marker(const struct fleet *fleet, const char *id, struct error *err) {
    for (int attempt = 0; attempt < MARKER_ATTEMPTS; attempt++) {
        int64_t began_ms = clock_steady_ms();
        AUTO_FREE char *key = memory_format(RECORDS_CHANGES "%0*lld-%s", RECORDS_TIME_DIGITS,
                                            (long long)clock_wall_ms(), id);
        if (!bucket_put(fleet->bucket, key, SPAN(""), NULL, NULL, err))
            return false;
        if (clock_steady_ms() - began_ms < RECORDS_SLOW_MARKER_MS)
            return true;
    }
    return error_set(err, ERR_UNAVAILABLE, "the bucket takes seconds for each write; try again");
}

bool records_change(const struct fleet *fleet, const char *id,
                    bool (*edit)(void *user, json_t *content, struct error *err), void *user,
                    struct signed_document *document, struct error *err) {
    AUTO_FREE char *key = records_key(id);
    return signed_document_change(fleet, key, edit, user, document, err) &&
           leave_marker(fleet, id, err) &&
           session_index_put(fleet, id, document, SESSION_INDEX_AS_BEFORE, err);
}

bool records_refresh(const struct fleet *fleet, const char *id, struct error *err) {
    AUTO_FREE char *key = records_key(id);
    AUTO_DOCUMENT struct signed_document document = {0};
    return signed_document_read(fleet, key, &document, err)
               ? session_index_put(fleet, id, &document, SESSION_INDEX_IF_NEWER, err)
               : err->kind == ERR_NOT_FOUND;
}
