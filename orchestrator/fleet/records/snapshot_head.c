#include "orchestrator/fleet/records/snapshot_head.h"

#include "base/clock.h"
#include "base/memory.h"
#include "orchestrator/s3/bucket_list.h"
#include "orchestrator/s3/bucket_parts.h"

#define HEAD SNAPSHOT_FOLDER "head.json"
#define KEPT_ERASURES 1000

bool snapshot_head_read(const struct node *node, struct signed_document *head, struct error *err) {
    signed_document_clear(head);
    return signed_document_read(&node->documents, HEAD, head, err) || err->kind == ERR_NOT_FOUND;
}

bool snapshot_head_change(const struct node *node,
                          bool (*edit)(void *user, json_t *content, struct error *err), void *user,
                          struct signed_document *head, struct error *err) {
    struct document_store store = node->documents;
    store.encrypts = true;
    if (!snapshot_head_read(node, head, err) &&
        (err->kind != ERR_INVALID || !bucket_purge(node->bucket, HEAD, false, err)))
        return false;
    return signed_document_change(&store, HEAD, edit, user, head, err) &&
           bucket_purge(node->bucket, HEAD, true, err);
}

void snapshot_head_drop_current(json_t *content) {
    if (json_object_del(content, "current") == 0)
        json_put(content, "droppedMs", json_integer(clock_wall_ms()));
}

/* The claim stays, so that however many erasures come, only one node makes a snapshot at a time. */
static bool forget(void *id, json_t *content, struct error *err) {
    (void)err;
    if (!json_at(content, "erased"))
        json_put(content, "erased", json_array());
    json_t *erased = json_at(content, "erased");
    if (json_lists(erased, json_string_value(id)))
        return true;
    json_array_insert(erased, 0, id);
    json_array_remove(erased, KEPT_ERASURES);
    snapshot_head_drop_current(content);
    if (json_at(content, "claim"))
        json_put(content, "claim.isVoid", json_true());
    return true;
}

bool snapshot_head_forget(const struct node *node, const char *id, struct error *err) {
    AUTO_DOCUMENT struct signed_document head = {0};
    json_auto_t *named = json_string(id);
    return snapshot_head_change(node, forget, named, &head, err);
}

static bool move_file(bool (*move)(const struct bucket_parts *parts, struct error *err),
                      const struct node *node, const json_t *current, const char *file, int fd,
                      struct error *err) {
    AUTO_FREE char *prefix =
        memory_format(SNAPSHOT_FOLDER "%s/%s.", json_text_or(current, "name", ""), file);
    int64_t size = json_integer_value(json_object_get(json_at(current, "sizes"), file));
    struct mac_key secret;
    if (size <= 0 ||
        !crypto_unbase64_exact(json_span(json_at(current, "secret")), &secret, sizeof secret))
        return error_set(err, ERR_INVALID, HEAD " in the bucket does not describe %s", file);
    return move(&(struct bucket_parts){node->bucket, &secret, prefix, fd, size}, err);
}

bool snapshot_head_put_file(const struct node *node, const json_t *current, const char *file,
                            int fd, struct error *err) {
    return move_file(bucket_parts_put, node, current, file, fd, err);
}

bool snapshot_head_get_file(const struct node *node, const json_t *current, const char *file,
                            int fd, struct error *err) {
    return move_file(bucket_parts_get, node, current, file, fd, err);
}
