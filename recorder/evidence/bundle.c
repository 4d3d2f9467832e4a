#include "recorder/evidence/bundle.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "recorder/evidence/bag.h"
#include "recorder/evidence/timestamp.h"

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

static bool finish_entry(struct archive *zip, struct error *err) {
    return archive_write_finish_entry(zip) == ARCHIVE_OK || zip_failed(zip, err);
}

static bool add_content(struct archive *zip, const char *path, int fd, struct error *err) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_set(err, ERR_SYSTEM, "cannot read a file: %m");
    return write_header(zip, path, status.st_size, status.st_mtime, err) &&
           file_pour(fd, write_piece, zip, err) && finish_entry(zip, err);
}

static bool add_file(void *user, const struct file_entry *entry, struct error *err) {
    const struct packing *packing = user;
    if (S_ISDIR(entry->stat.st_mode))
        return true;
    AUTO_FREE char *path = memory_format("%s/%s", packing->id, entry->path);
    AUTO_FD int fd = file_open(entry->dir_fd, entry->name, O_RDONLY, err);
    return fd >= 0 && add_content(packing->zip, path, fd, err);
}

static bool add_text(struct archive *zip, const char *name, struct span text, struct error *err) {
    return write_header(zip, name, (int64_t)text.len, time(NULL), err) &&
           write_piece(zip, text, err) && finish_entry(zip, err);
}

static bool add_stamp(struct archive *zip, const json_t *late, struct error *err) {
    AUTO_FREE char *name = memory_format("%s" TIMESTAMP_LATE, json_text_at(late, "id"));
    AUTO_FREE char *signature = memory_format("%s.minisig", name);
    AUTO_BYTES struct bytes token = {.limit = TIMESTAMP_LATE_LIMIT};
    return crypto_unbase64(json_span(json_at(late, "stamp.token")), &token, err) &&
           add_text(zip, name, bytes_span(&token), err) &&
           add_text(zip, signature, json_span(json_at(late, "stamp.minisig")), err);
}

static bool add_bags(struct archive *zip, int dir_fd, const json_t *request, struct error *err) {
    size_t index;
    const char *name;
    json_t *value;
    json_array_foreach (json_object_get(request, "ids"), index, value) {
        struct packing packing = {zip, json_string_value(value)};
        AUTO_FD int bag = file_open(dir_fd, packing.id, O_RDONLY | O_DIRECTORY, err);
        if (bag < 0 || !file_walk(bag, FILE_MAX_DEPTH, add_file, &packing, err))
            return false;
    }
    json_array_foreach (json_object_get(request, "stamps"), index, value)
        if (!add_stamp(zip, value, err))
            return false;
    json_object_foreach (json_object_get(request, "extra"), name, value)
        if (!add_text(zip, name, json_span(value), err))
            return false;
    return true;
}

/* A site chose the name, so this makes it harmless. It also makes it differ from those in `taken`
 * by more than its case. */
static char *name_download(const char *given, json_t *taken) {
    AUTO_FREE char *name = memory_text(given[strspn(given, ". ")] ? given : "file");
    for (char *at = name; *at; at++)
        if ((unsigned char)*at < ' ' || strchr("/\\:\x7f", *at))
            *at = '_';
    const char *extension = strrchr(name + 1, '.') ?: name + strlen(name);
    for (int number = 1;; number++) {
        AUTO_FREE char *unique = number == 1 ? memory_text(name)
                                             : memory_format("%.*s (%d)%s", (int)(extension - name),
                                                             name, number, extension);
        AUTO_FREE char *folded = memory_text(unique);
        text_lower(folded);
        if (!json_object_get(taken, folded)) {
            json_object_set_new(taken, folded, json_true());
            return memory_text(unique);
        }
    }
}

static bool add_downloads(struct archive *zip, int dir_fd, const json_t *request,
                          struct error *err) {
    json_auto_t *taken = json_object();
    size_t index;
    json_t *file;
    json_array_foreach (json_object_get(request, "files"), index, file) {
        const char *path = json_text_at(file, "path");
        if (!text_equals(json_text_at(file, "kind"), "download") ||
            !text_starts(path, BAG_FILES "/"))
            continue;
        AUTO_FREE char *name = name_download(json_text_or(file, "name", ""), taken);
        AUTO_FD int fd = file_open(dir_fd, path, O_RDONLY, err);
        if (fd < 0 || !add_content(zip, name, fd, err))
            return false;
    }
    return true;
}

static bool write_zip(bool (*add)(struct archive *, int, const json_t *, struct error *),
                      int dir_fd, const json_t *request, int out_fd, struct error *err) {
    struct archive *zip = archive_write_new();
    archive_write_set_format_zip(zip);
    archive_write_set_options(zip, "zip:compression-level=1");
    archive_write_set_bytes_per_block(zip, 128 * KIB);
    archive_write_set_bytes_in_last_block(zip, 1);
    bool ok = archive_write_open_fd(zip, out_fd) == ARCHIVE_OK ? add(zip, dir_fd, request, err)
                                                               : zip_failed(zip, err);
    if (ok && archive_write_close(zip) != ARCHIVE_OK)
        ok = zip_failed(zip, err);
    if (!ok)
        archive_write_fail(zip); /* no directory at the end, so nobody takes it for whole */
    archive_write_free(zip);
    return ok;
}

bool bundle_write(int dir_fd, const json_t *request, int out_fd, struct error *err) {
    return write_zip(add_bags, dir_fd, request, out_fd, err);
}

bool bundle_write_downloads(int dir_fd, const json_t *request, int out_fd, struct error *err) {
    return write_zip(add_downloads, dir_fd, request, out_fd, err);
}
