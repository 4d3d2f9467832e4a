#include "recorder/bundle.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <time.h>

struct packing {
    struct archive *zip;
    const char *id;
};

static bool zip_failed(struct archive *zip, struct error *err) {
    return error_set(err, ERR_SYSTEM, "cannot write the bundle: %s",
                     archive_error_string(zip) ?: "unknown fault");
}

static bool write_piece(void *zip, struct span piece, struct error *err) {
    return archive_write_data(zip, piece.data, piece.len) == (ssize_t)piece.len ||
           zip_failed(zip, err);
}

static bool write_header(struct archive *zip, const char *path, int64_t size, time_t modified,
                         struct error *err) {
    /* Video and most downloads are compressed already. */
    if (text_ends(path, ".jsonl") || size < (int64_t)MIB)
        archive_write_zip_set_compression_deflate(zip);
    else
        archive_write_zip_set_compression_store(zip);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, S_IFREG | 0644);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, modified, 0);
    int status = archive_write_header(zip, entry);
    archive_entry_free(entry);
    return status == ARCHIVE_OK || zip_failed(zip, err);
}

static bool add_file(void *user, const struct file_entry *entry, struct error *err) {
    const struct packing *packing = user;
    if (S_ISDIR(entry->stat.st_mode))
        return true;
    AUTO_FREE char *path = memory_format("%s/%s", packing->id, entry->path);
    AUTO_FD int fd = file_open(entry->dir_fd, entry->name, O_RDONLY, err);
    return fd >= 0 &&
           write_header(packing->zip, path, entry->stat.st_size, entry->stat.st_mtime, err) &&
           file_pour(fd, write_piece, packing->zip, err) &&
           (archive_write_finish_entry(packing->zip) == ARCHIVE_OK ||
            zip_failed(packing->zip, err));
}

static bool write_all(struct archive *zip, int dir_fd, const json_t *request, struct error *err) {
    size_t index;
    const char *name;
    json_t *value;
    json_array_foreach (json_object_get(request, "ids"), index, value) {
        struct packing packing = {zip, json_string_value(value)};
        AUTO_FD int bag = file_open(dir_fd, packing.id, O_RDONLY | O_DIRECTORY, err);
        if (bag < 0 || !file_walk(bag, FILE_MAX_DEPTH, add_file, &packing, err))
            return false;
    }
    json_object_foreach (json_object_get(request, "extra"), name, value) {
        if (!write_header(zip, name, (int64_t)json_string_length(value), time(NULL), err) ||
            !write_piece(zip, json_span(value), err) ||
            archive_write_finish_entry(zip) != ARCHIVE_OK)
            return zip_failed(zip, err);
    }
    return archive_write_close(zip) == ARCHIVE_OK || zip_failed(zip, err);
}

bool bundle_write(int dir_fd, const json_t *request, int out_fd, struct error *err) {
    struct archive *zip = archive_write_new();
    archive_write_set_format_zip(zip);
    archive_write_set_options(zip, "zip:compression-level=1");
    archive_write_set_bytes_per_block(zip, 128 * KIB);
    archive_write_set_bytes_in_last_block(zip, 1);
    bool ok = (archive_write_open_fd(zip, out_fd) == ARCHIVE_OK || zip_failed(zip, err)) &&
              write_all(zip, dir_fd, request, err);
    if (!ok)
        archive_write_fail(zip); /* no directory at the end, so nobody takes it for whole */
    archive_write_free(zip);
    return ok;
}
