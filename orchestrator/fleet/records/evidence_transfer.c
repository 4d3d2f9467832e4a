#include "orchestrator/fleet/records/evidence_transfer.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/fleet/records/session_files.h"
#include "orchestrator/s3/parallel_requests.h"

#define BLOCK_BYTES 4096
/* Copies must never fill the disk, so they leave this many times disk_low_bytes free. */
#define SPARE_LOWS 4

struct evidence_transfer {
    const struct node *node;
    struct session_index *index;
    const struct disk *disk;
    int transit_fd;
    uv_mutex_t pins_lock;
    json_t *pins; /* by id: how many readers use the folder */
};

/* The files of one session, on their way down. */
struct files {
    const struct node *node;
    const char *id;
    int folder;
};

struct evidence_transfer *evidence_transfer_new(struct session_index *index,
                                                const struct disk *disk, struct error *err) {
    const struct node *node = session_index_node(index);
    if (!file_remove_tree(node->data->fd, EVIDENCE_TRANSIT, err))
        return NULL;
    int fd = file_make_folder(node->data->fd, EVIDENCE_TRANSIT, err);
    if (fd < 0)
        return NULL;
    struct evidence_transfer *transfer = memory_new(sizeof *transfer);
    *transfer = (struct evidence_transfer){node, index, disk, fd, .pins = json_object()};
    if (uv_mutex_init(&transfer->pins_lock))
        abort();
    return transfer;
}

static int64_t bytes_on_disk(const json_t *content) {
    const json_t *files = json_at(content, "files");
    int64_t bytes = 0;
    for (size_t i = 0; i < json_array_size(files); i++)
        bytes += (json_int_or(json_array_get(files, i), "size", 0) / BLOCK_BYTES + 1) * BLOCK_BYTES;
    return bytes;
}

/* Whether `lows` times disk_low_bytes would still be free after writing `bytes`. */
static bool has_room(const struct evidence_transfer *transfer, int64_t bytes, int lows) {
    return file_free_bytes(transfer->node->data->fd) - bytes >=
           lows * disk_low_bytes(transfer->disk);
}

bool evidence_transfer_adopt(struct evidence_transfer *transfer, const char *id,
                             const json_t *content, struct error *err) {
    json_t *values =
        json_pack("[IIs]", (json_int_t)bytes_on_disk(content), (json_int_t)clock_wall_ms(), id);
    return session_index_do(transfer->index,
                            "UPDATE archive SET cached_bytes = ?, used_ms = ? WHERE id = ?", values,
                            err) &&
           catalog_flush(transfer->node->data->fd, err);
}

static bool download_file(void *user, json_t *stored, struct error *err) {
    const struct files *files = user;
    const char *own_path = session_files_path(files->id, stored);
    if (!own_path)
        return error_set(err, ERR_SYSTEM, "its record names a file of another session");
    AUTO_FREE char *path = memory_text(own_path);
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    AUTO_FD int parent = file_make_folder(files->folder, slash ? path : "", err);
    if (parent < 0)
        return false;
    AUTO_FD int fd = file_open(parent, slash ? slash + 1 : path, O_RDWR | O_CREAT, err);
    if (fd < 0 || !session_files_get(files->node, stored, fd, err))
        return false;
    return (fsync(fd) == 0 && fsync(parent) == 0) ||
           error_set(err, ERR_SYSTEM, "cannot write its copy: %m");
}

bool evidence_transfer_download(struct evidence_transfer *transfer, const char *id,
                                const json_t *content, struct error *err) {
    int64_t bytes = bytes_on_disk(content);
    if (!has_room(transfer, bytes, SPARE_LOWS) && !evidence_transfer_evict(transfer, bytes, err))
        return false;
    if (!has_room(transfer, bytes, 2))
        return error_set(err, ERR_UNAVAILABLE,
                         "this node's disk has no room for its %lld MiB; ask for fewer sessions at "
                         "once, or give the node a larger disk",
                         (long long)(bytes >> 20) + 1);
    AUTO_FD int folder = file_make_folder(transfer->transit_fd, id, err);
    struct files files = {transfer->node, id, folder};
    return folder >= 0 &&
           parallel_requests_over(json_at(content, "files"), download_file, &files, err);
}

void evidence_transfer_discard(struct evidence_transfer *transfer, const char *id) {
    struct error err;
    if (!file_remove_tree(transfer->transit_fd, id, &err))
        log_error("%s", err.message);
}

static bool move_in(struct evidence_transfer *transfer, const char *id, const json_t *content,
                    struct error *err) {
    json_auto_t *row = session_index_row(
        transfer->index, "SELECT 1 AS kept FROM sessions WHERE id = ? AND erasure_json IS NULL", id,
        err);
    if (!row)
        return false;
    if (!json_at(row, "kept"))
        return error_set(err, ERR_NOT_FOUND, "it has just been erased");
    if (!evidence_transfer_adopt(transfer, id, content, err))
        return false;
    return renameat(transfer->transit_fd, id, transfer->node->data->sessions_fd, id) == 0 ||
           error_set(err, ERR_SYSTEM, "cannot put its copy in place: %m");
}

/* Because of the lock, either this sees an erasure, or the erasure sees the copy. */
bool evidence_transfer_place(struct evidence_transfer *transfer, const char *id,
                             const json_t *content, struct error *err) {
    session_index_lock(transfer->index);
    bool ok = move_in(transfer, id, content, err);
    session_index_unlock(transfer->index);
    return ok;
}

void evidence_transfer_pin(struct evidence_transfer *transfer, const char *id, int change) {
    uv_mutex_lock(&transfer->pins_lock);
    json_int_t pins = json_integer_value(json_object_get(transfer->pins, id)) + change;
    if (pins)
        json_object_set_new(transfer->pins, id, json_integer(pins));
    else
        json_object_del(transfer->pins, id);
    uv_mutex_unlock(&transfer->pins_lock);
}

static bool move_out(struct evidence_transfer *transfer, const char *id, const char *name,
                     bool spare_pinned, struct error *err) {
    int sessions_fd = transfer->node->data->sessions_fd;
    bool ok = true;
    uv_mutex_lock(&transfer->pins_lock);
    if (spare_pinned && json_object_get(transfer->pins, id))
        ok = error_set(err, ERR_CONFLICT, "it is in use");
    else if (renameat(sessions_fd, id, transfer->transit_fd, name) < 0 && errno != ENOENT)
        ok = error_set(err, ERR_SYSTEM, "cannot remove the folder of %s: %m", id);
    uv_mutex_unlock(&transfer->pins_lock);
    return ok && file_sync(sessions_fd, ".", O_DIRECTORY, err);
}

/* Fails with ERR_CONFLICT if it spares the folder. The row changes last, so that the catalog knows
 * of every copy that a crash may leave behind. */
static bool take_out(struct evidence_transfer *transfer, const char *id, bool spare_pinned,
                     struct error *err) {
    char name[25];
    crypto_random_hex(name, sizeof name - 1);
    session_index_lock(transfer->index);
    bool ok =
        move_out(transfer, id, name, spare_pinned, err) &&
        session_index_do(transfer->index, "UPDATE archive SET cached_bytes = NULL WHERE id = ?",
                         json_pack("[s]", id), err);
    session_index_unlock(transfer->index);
    return ok && file_remove_tree(transfer->transit_fd, name, err);
}

bool evidence_transfer_remove(struct evidence_transfer *transfer, const char *id,
                              struct error *err) {
    return take_out(transfer, id, false, err);
}

bool evidence_transfer_evict(struct evidence_transfer *transfer, int64_t wanted_bytes,
                             struct error *err) {
    json_auto_t *sum = session_index_run(
        transfer->index,
        "SELECT sum(cached_bytes) AS bytes FROM archive WHERE cached_bytes IS NOT NULL", NULL, err);
    if (!sum)
        return false;
    int64_t excess = json_int_or(json_array_get(sum, 0), "bytes", 0) -
                     (transfer->node->settings->cache_mb << 20);
    json_int_t spared = 0;
    while (excess > 0 || !has_room(transfer, wanted_bytes, SPARE_LOWS)) {
        json_auto_t *rows =
            session_index_run(transfer->index,
                              "SELECT id, cached_bytes FROM archive WHERE cached_bytes IS"
                              " NOT NULL ORDER BY used_ms LIMIT 1 OFFSET ?",
                              json_pack("[I]", spared), err);
        const json_t *row = json_array_get(rows, 0);
        if (!row)
            return rows != NULL;
        if (take_out(transfer, json_text_at(row, "id"), true, err))
            excess -= json_int_or(row, "cached_bytes", 0);
        else if (err->kind == ERR_CONFLICT)
            spared++;
        else
            return false;
    }
    return true;
}
