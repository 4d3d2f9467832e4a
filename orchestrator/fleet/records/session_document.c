#include "orchestrator/fleet/records/session_document.h"

#include "base/clock.h"
#include "base/memory.h"

#define MARKER_ATTEMPTS 3

char *session_document_key(const char *id) {
    return memory_format(SESSION_DOCUMENTS "%s.json", id);
}

char *session_document_files_key(const char *id) {
    return memory_format("sessions/%s/", id);
}

bool session_document_read(const struct node *node, const char *id,
                           struct signed_document *document, struct error *err) {
    AUTO_FREE char *key = session_document_key(id);
    return signed_document_read(&node->documents, key, document, err);
}

/* A marker that took long to write may bear a time that the other nodes have passed already, so
 * another one follows it. */
static bool leave_marker(struct bucket *bucket, const char *id, struct error *err) {
    for (int attempt = 0; attempt < MARKER_ATTEMPTS; attempt++) {
        int64_t began_ms = clock_steady_ms();
        AUTO_FREE char *key = memory_format(SESSION_MARKERS "%0*lld-%s", SESSION_MARKER_TIME_DIGITS,
                                            (long long)clock_wall_ms(), id);
        if (!bucket_put(bucket, key, SPAN(""), NULL, NULL, err))
            return false;
        if (clock_steady_ms() - began_ms < SESSION_MARKER_SLOW_MS)
            return true;
    }
    return error_set(err, ERR_UNAVAILABLE, "the bucket takes seconds for each write; try again");
}

bool session_document_publish(const struct node *node, const char *id,
                              bool (*edit)(void *user, json_t *content, struct error *err),
                              void *user, struct signed_document *document, struct error *err) {
    AUTO_FREE char *key = session_document_key(id);
    struct document_store store = node->documents;
    store.encrypts = true;
    return signed_document_change(&store, key, edit, user, document, err) &&
           leave_marker(node->bucket, id, err);
}

bool session_document_change(struct session_index *index, const char *id,
                             bool (*edit)(void *user, json_t *content, struct error *err),
                             void *user, struct signed_document *document, struct error *err) {
    return session_document_publish(session_index_node(index), id, edit, user, document, err) &&
           session_index_put(index, id, document, SESSION_INDEX_WRITTEN, err);
}

bool session_document_refresh(struct session_index *index, const char *id, struct error *err) {
    AUTO_DOCUMENT struct signed_document document = {0};
    if (!session_document_read(session_index_node(index), id, &document, err))
        return err->kind == ERR_NOT_FOUND;
    return session_index_put(index, id, &document, SESSION_INDEX_READ, err);
}
