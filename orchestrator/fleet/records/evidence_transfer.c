#include "orchestrator/fleet/records/evidence_transfer.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "orchestrator/data/disk.h"
#include "orchestrator/fleet/records/records.h"
#include "orchestrator/fleet/records/session_index.h"
#include "orchestrator/fleet/records/session_store_parts.h"
#include "orchestrator/s3/parallel_requests.h"
#include "recorder/evidence/bag.h"

#define BLOCK_BYTES 4096
#define SPARE_LOWS 4 /* times what counts as a full disk: copies must never cause that */

struct evidence_transfer {
    int transit_fd;
    uv_mutex_t lock;
    json_t *pins; /* by id: how many requests use it */
};

struct transfer {
    const struct fleet *fleet;
    const char *prefix;
    int folder;
    json_t *upload;
};

struct evidence_transfer *evidence_transfer_new(const struct fleet *fleet, struct error *err) {
    int data_fd = fleet->server->data.fd;
    int fd = file_remove_tree(data_fd, EVIDENCE_TRANSFER_TRANSIT, err)
                 ? file_make_folder(data_fd, EVIDENCE_TRANSFER_TRANSIT, err)
                 : -1;
    if (fd < 0)
        return NULL;
    struct evidence_transfer *bags = memory_new(sizeof *bags);
    *bags = (struct evidence_transfer){.transit_fd = fd, .pins = json_object()};
    if (uv_mutex_init(&bags->lock))
        abort();
    return bags;
}

static bool upload_file(void *user, const struct file_entry *entry, struct error *err) {
    const struct transfer *transfer = user;
    if (S_ISDIR(entry->stat.st_mode))
        return true;
    AUTO_FREE char *key = memory_format("%s%s", transfer->prefix, entry->path);
    AUTO_FD int fd = file_open(entry->dir_fd, entry->name, O_RDONLY, err);
    json_t *stored = fd < 0 ? NULL : bucket_put_file(transfer->fleet->bucket, key, fd, err);
    if (stored && text_equals(entry->path, BAG_TAG_MANIFEST))
        json_object_set(transfer->upload, "seal", json_at(stored, "sha256"));
    return stored && json_array_append_new(json_at(transfer->upload, "files"), stored) == 0;
}

json_t *evidence_transfer_upload(const struct fleet *fleet, const char *id, struct error *err) {
    AUTO_FREE char *prefix = records_files_key(id);
    AUTO_FD int folder =
        file_open(fleet->server->data.sessions_fd, id, O_RDONLY | O_DIRECTORY, err);
    json_auto_t *upload = json_pack("{s[]}", "files");
    struct transfer transfer = {fleet, prefix, folder, upload};
    if (folder < 0 || !file_walk(folder, FILE_MAX_DEPTH, upload_file, &transfer, err))
        return NULL;
    if (json_at(upload, "seal"))
        return json_incref(upload);
    error_set(err, ERR_SYSTEM, "its folder lacks " BAG_TAG_MANIFEST "; restore that, or erase it");
    return NULL;
}

static int64_t bytes_on_disk(const json_t *content) {
    const json_t *files = json_at(content, "files");
    int64_t bytes = 0;
    for (size_t i = 0; i < json_array_size(files); i++)
        bytes += (json_int_or(json_array_get(files, i), "size", 0) / BLOCK_BYTES + 1) * BLOCK_BYTES;
    return bytes;
}

static int64_t lacking_bytes(const struct fleet *fleet, int64_t wanted_bytes) {
    return wanted_bytes + SPARE_LOWS * disk_low_bytes(fleet->server) -
           file_free_bytes(fleet->server->data.fd);
}

bool evidence_transfer_adopt(const struct fleet *fleet, const char *id, const json_t *content,
                             struct error *err) {
    return session_index_do(fleet, "UPDATE archive SET cached_bytes = ?, used_ms = ? WHERE id = ?",
                            json_pack("[IIs]", (json_int_t)bytes_on_disk(content),
                                      (json_int_t)clock_wall_ms(), id),
                            err) &&
           catalog_flush(fleet->server->data.fd, err);
}

static bool download_file(void *user, json_t *stored, struct error *err) {
    const struct transfer *transfer = user;
    const char *key = json_text_or(stored, "key", "");
    if (!text_starts(key, transfer->prefix))
        return error_set(err, ERR_SYSTEM, "its record names a file of another session");
    AUTO_FREE char *path = memory_text(key + strlen(transfer->prefix));
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    AUTO_FD int parent = file_make_folder(transfer->folder, slash ? path : "", err);
    AUTO_FD int fd =
        parent < 0 ? -1 : file_open(parent, slash ? slash + 1 : path, O_RDWR | O_CREAT, err);
    return fd >= 0 && bucket_get_file(transfer->fleet->bucket, stored, fd, err) &&
           ((fsync(fd) == 0 && fsync(parent) == 0) ||
            error_set(err, ERR_SYSTEM, "cannot write its copy: %m"));
}

bool evidence_transfer_download(const struct fleet *fleet, const char *id, const json_t *content,
                                struct error *err) {
    int64_t bytes = bytes_on_disk(content);
    if (lacking_bytes(fleet, bytes) > 0 && !evidence_transfer_evict(fleet, bytes, err))
        return false;
    if (file_free_bytes(fleet->server->data.fd) - bytes < 2 * disk_low_bytes(fleet->server))
        return error_set(err, ERR_UNAVAILABLE,
                         "this node's disk has no room for its %lld MiB; ask for fewer sessions at "
                         "once, or give the node a larger disk",
                         (long long)(bytes >> 20) + 1);
    AUTO_FREE char *prefix = records_files_key(id);
    AUTO_FD int folder = file_make_folder(fleet->archive->bags->transit_fd, id, err);
    return folder >= 0 &&
           parallel_requests_over(json_at(content, "files"), download_file,
                                  &(struct transfer){fleet, prefix, folder, NULL}, err);
}

void evidence_transfer_discard(const struct fleet *fleet, const char *id) {
    struct error err;
    if (!file_remove_tree(fleet->archive->bags->transit_fd, id, &err))
        log_error("%s", err.message);
}

/* Under the lock, an erasure is either seen here, or sees the copy. */
bool evidence_transfer_place(const struct fleet *fleet, const char *id, const json_t *content,
                             struct error *err) {
    session_index_lock(fleet);
    json_auto_t *row = session_index_row(
        fleet, "SELECT 1 AS kept FROM sessions WHERE id = ? AND erasure_json IS NULL", id, err);
    bool ok =
        row && (json_at(row, "kept") || error_set(err, ERR_NOT_FOUND, "it has just been erased")) &&
        evidence_transfer_adopt(fleet, id, content, err) &&
        (renameat(fleet->archive->bags->transit_fd, id, fleet->server->data.sessions_fd, id) == 0 ||
         error_set(err, ERR_SYSTEM, "cannot put its copy in place: %m"));
    session_index_unlock(fleet);
    return ok;
}

void evidence_transfer_pin(const struct fleet *fleet, const json_t *ids, int change) {
    struct evidence_transfer *bags = fleet->archive->bags;
    uv_mutex_lock(&bags->lock);
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        json_int_t pins = json_integer_value(json_object_get(bags->pins, id)) + change;
        if (pins)
            json_object_set_new(bags->pins, id, json_integer(pins));
        else
            json_object_del(bags->pins, id);
    }
    uv_mutex_unlock(&bags->lock);
}

/* ERR_CONFLICT if it is spared. The row goes last, so that no folder is ever without one. */
static bool take_out(const struct fleet *fleet, const char *id, bool spare_pinned,
                     struct error *err) {
    struct evidence_transfer *bags = fleet->archive->bags;
    int sessions_fd = fleet->server->data.sessions_fd;
    char name[25];
    crypto_random_hex(name, sizeof name - 1);
    session_index_lock(fleet);
    uv_mutex_lock(&bags->lock);
    bool ok = spare_pinned && json_object_get(bags->pins, id)
                  ? error_set(err, ERR_CONFLICT, "it is in use")
                  : renameat(sessions_fd, id, bags->transit_fd, name) == 0 || errno == ENOENT ||
                        error_set(err, ERR_SYSTEM, "cannot remove the folder of %s: %m", id);
    uv_mutex_unlock(&bags->lock);
    ok = ok && file_sync(sessions_fd, ".", O_DIRECTORY, err) &&
         session_index_do(fleet, "UPDATE archive SET cached_bytes = NULL WHERE id = ?",
                          json_pack("[s]", id), err);
    session_index_unlock(fleet);
    return ok && file_remove_tree(bags->transit_fd, name, err);
}

bool evidence_transfer_remove(const struct fleet *fleet, const char *id, struct error *err) {
    return take_out(fleet, id, false, err);
}

bool evidence_transfer_evict(const struct fleet *fleet, int64_t wanted_bytes, struct error *err) {
    json_auto_t *sum = session_index_run(
        fleet, "SELECT sum(cached_bytes) AS bytes FROM archive WHERE cached_bytes IS NOT NULL",
        NULL, err);
    int64_t excess = json_int_or(json_array_get(sum, 0), "bytes", 0) -
                     (json_int_or(fleet->server->settings, "fleet.cacheMb", 0) << 20);
    for (json_int_t spared = 0; sum && (excess > 0 || lacking_bytes(fleet, wanted_bytes) > 0);) {
        json_auto_t *rows =
            session_index_run(fleet,
                              "SELECT id, cached_bytes FROM archive WHERE cached_bytes IS"
                              " NOT NULL ORDER BY used_ms LIMIT 1 OFFSET ?",
                              json_pack("[I]", spared), err);
        const json_t *row = json_array_get(rows, 0);
        if (!row)
            return rows != NULL;
        if (take_out(fleet, json_text_at(row, "id"), true, err))
            excess -= json_int_or(row, "cached_bytes", 0);
        else if (err->kind == ERR_CONFLICT)
            spared++;
        else
            return false;
    }
    return sum != NULL;
}
