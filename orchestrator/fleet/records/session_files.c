#include "orchestrator/fleet/records/session_files.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/fleet/records/session_document.h"
#include "orchestrator/s3/bucket_file.h"
#include "recorder/evidence/bag.h"

struct upload {
    const struct node *node;
    const char *prefix;
    json_t *result;
};

/* The name of a download or an upload tells its kind and type, so the bucket gets a keyed hash of
 * it. That is the same at each attempt, so a second attempt replaces the first one's objects. */
static char *key_of(const struct upload *upload, const char *path) {
    char *key = memory_format("%s%s", upload->prefix, path);
    if (!text_starts(path, BAG_FILES "/"))
        return key;
    struct digest name = node_mac(upload->node, "file name", span_of(key));
    free(key);
    return memory_format("%s" BAG_FILES "/%.32s", upload->prefix, name.hex);
}

static bool upload_file(void *user, const struct file_entry *entry, struct error *err) {
    const struct upload *upload = user;
    const struct node *node = upload->node;
    if (S_ISDIR(entry->stat.st_mode))
        return true;
    AUTO_FREE char *key = key_of(upload, entry->path);
    AUTO_FD int fd = file_open(entry->dir_fd, entry->name, O_RDONLY, err);
    json_t *stored =
        fd < 0 ? NULL : bucket_put_encrypted(node->bucket, &node->data->mac_key, key, fd, err);
    if (!stored)
        return false;
    json_array_append_new(json_at(upload->result, "files"), stored);
    if (text_equals(entry->path, BAG_TAG_MANIFEST))
        json_object_set(upload->result, "seal", json_at(stored, "sha256"));
    return json_object_set_new(stored, "path", json_string(entry->path)) == 0 ||
           error_set(err, ERR_SYSTEM, "a file in its folder has a name that is not UTF-8");
}

json_t *session_files_upload(const struct node *node, int sessions_fd, const char *id,
                             struct error *err) {
    AUTO_FREE char *prefix = session_document_files_key(id);
    AUTO_FD int folder = file_open(sessions_fd, id, O_RDONLY | O_DIRECTORY, err);
    json_auto_t *result = json_pack("{s[]}", "files");
    struct upload upload = {node, prefix, result};
    if (folder < 0 || !file_walk(folder, FILE_MAX_DEPTH, upload_file, &upload, err))
        return NULL;
    if (json_at(result, "seal"))
        return json_incref(result);
    error_set(err, ERR_SYSTEM, "its folder lacks " BAG_TAG_MANIFEST "; restore that, or erase it");
    return NULL;
}

const char *session_files_path(const char *id, const json_t *stored) {
    AUTO_FREE char *prefix = session_document_files_key(id);
    const char *key = json_text_or(stored, "key", "");
    return text_starts(key, prefix) ? json_text_or(stored, "path", key + strlen(prefix)) : NULL;
}

/* The session's document says which files are encrypted, and never the object itself. */
bool session_files_get(const struct node *node, const json_t *stored, int fd, struct error *err) {
    if (json_bool_or(stored, "encrypted", false))
        return bucket_get_encrypted(node->bucket, &node->data->mac_key, stored, fd, err);
    return bucket_get_file(node->bucket, stored, fd, err);
}
