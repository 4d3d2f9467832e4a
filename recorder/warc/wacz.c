#include "recorder/warc/wacz.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <time.h>

#define WARC_PATH "archive/" WACZ_WARC_NAME
#define PACKAGE "datapackage.json"
#define PACKAGE_DIGEST "datapackage-digest.json"
#define MAX_ENTRIES 1000

struct packing {
    struct archive *zip;
    struct sha256_ctx hash;
    json_t *resources;
};

static bool write_failed(struct archive *zip, struct error *err) {
    return error_set(err, ERR_SYSTEM, "cannot write the archive: %s",
                     archive_error_string(zip) ?: "unknown fault");
}

static bool write_piece(void *user, struct span piece, struct error *err) {
    struct packing *packing = user;
    crypto_digest_add(&packing->hash, piece);
    return archive_write_data(packing->zip, piece.data, piece.len) == (ssize_t)piece.len ||
           write_failed(packing->zip, err);
}

static json_t *hash_text(struct digest digest) {
    return json_sprintf("sha256:%s", digest.hex);
}

/* The content is that of `fd`, unless that is -1. Readers seek in the WARC file, so the ZIP must
 * not compress it. */
static bool add_entry(struct packing *packing, const char *path, struct span content, int fd,
                      struct error *err) {
    int64_t size = fd < 0 ? (int64_t)content.len : lseek(fd, 0, SEEK_END);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, S_IFREG | 0644);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, time(NULL), 0);
    int status = archive_write_header(packing->zip, entry);
    archive_entry_free(entry);
    if (status != ARCHIVE_OK)
        return write_failed(packing->zip, err);
    sha256_init(&packing->hash);
    bool ok = fd < 0 ? write_piece(packing, content, err)
                     : lseek(fd, 0, SEEK_SET) == 0 && file_pour(fd, write_piece, packing, err);
    json_array_append_new(packing->resources,
                          json_pack("{ss ss so sI}", "name", basename(path), "path", path, "hash",
                                    hash_text(crypto_digest_finish(&packing->hash)), "bytes",
                                    (json_int_t)size));
    return ok;
}

static bool add_entries(struct packing *packing, int warc_fd, const struct wacz_file *files,
                        size_t count, const json_t *members, struct error *err) {
    if (!add_entry(packing, WARC_PATH, SPAN(""), warc_fd, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!add_entry(packing, files[i].path, bytes_span(files[i].content), -1, err))
            return false;
    json_auto_t *package = json_pack("{ss ss sO}", "profile", "data-package", "wacz_version",
                                     "1.1.1", "resources", packing->resources);
    json_object_update(package, (json_t *)members);
    AUTO_FREE char *text = json_pretty(package);
    json_auto_t *digest =
        json_pack("{ss so}", "path", PACKAGE, "hash", hash_text(crypto_digest(span_of(text))));
    AUTO_FREE char *digest_text = json_pretty(digest);
    return add_entry(packing, PACKAGE, span_of(text), -1, err) &&
           add_entry(packing, PACKAGE_DIGEST, span_of(digest_text), -1, err);
}

bool wacz_write(int out_fd, int warc_fd, const struct wacz_file *files, size_t count,
                const json_t *package, struct error *err) {
    json_auto_t *resources = json_array();
    struct packing packing = {archive_write_new(), .resources = resources};
    archive_write_set_format_zip(packing.zip);
    archive_write_zip_set_compression_store(packing.zip);
    archive_write_set_bytes_per_block(packing.zip, 128 * KIB);
    archive_write_set_bytes_in_last_block(packing.zip, 1);
    bool ok = archive_write_open_fd(packing.zip, out_fd) == ARCHIVE_OK
                  ? add_entries(&packing, warc_fd, files, count, package, err)
                  : write_failed(packing.zip, err);
    if (ok && archive_write_close(packing.zip) != ARCHIVE_OK)
        ok = write_failed(packing.zip, err);
    archive_write_free(packing.zip);
    return ok;
}

struct unpacking {
    struct archive *zip;
    const struct wacz_file *files;
    size_t count;
    struct warc_file *warc;
    struct bytes package, digest;
    json_t *hashes; /* by path */
};

static bool read_failed(struct archive *zip, struct error *err) {
    json_auto_t *cause = json_clean(archive_error_string(zip) ?: "unknown fault");
    return error_set(err, ERR_INVALID, "it is not a whole ZIP file (%.200s)",
                     json_string_value(cause));
}

static struct bytes *destination_of(struct unpacking *unpacking, const char *path) {
    for (size_t i = 0; i < unpacking->count; i++)
        if (text_equals(path, unpacking->files[i].path))
            return unpacking->files[i].content;
    if (text_equals(path, PACKAGE))
        return &unpacking->package;
    return text_equals(path, PACKAGE_DIGEST) ? &unpacking->digest : NULL;
}

static bool read_entry(struct unpacking *unpacking, const char *path, struct error *err) {
    struct bytes *kept = destination_of(unpacking, path);
    bool is_warc = unpacking->warc && text_equals(path, WARC_PATH);
    if (!kept && !is_warc)
        return true;
    if (json_object_get(unpacking->hashes, path))
        return error_set(err, ERR_INVALID, "it has %s twice", path);
    if (is_warc && !strstr(archive_format_name(unpacking->zip), "uncompressed"))
        return error_set(err, ERR_INVALID, "it was zipped again, which compressed " WARC_PATH);
    int64_t start = archive_filter_bytes(unpacking->zip, 0), size = 0;
    struct sha256_ctx hash;
    sha256_init(&hash);
    char piece[64 * KIB];
    for (ssize_t got; (got = archive_read_data(unpacking->zip, piece, sizeof piece)); size += got) {
        if (got < 0)
            return read_failed(unpacking->zip, err);
        crypto_digest_add(&hash, (struct span){piece, (size_t)got});
        if (kept && !bytes_append(kept, piece, (size_t)got, err))
            return error_set(err, ERR_INVALID, "its %s is larger than %zu MiB", path,
                             kept->limit / MIB);
    }
    if (is_warc)
        *unpacking->warc = (struct warc_file){unpacking->warc->fd, start, size};
    json_object_set_new(unpacking->hashes, path, hash_text(crypto_digest_finish(&hash)));
    return true;
}

/* libarchive's own reader of descriptors calls fstat, which a confined process may not. */
struct input {
    int fd;
    char piece[64 * KIB];
};

static la_ssize_t read_input(struct archive *zip, void *user, const void **piece) {
    struct input *input = user;
    (void)zip;
    *piece = input->piece;
    return read(input->fd, input->piece, sizeof input->piece);
}

static la_int64_t seek_input(struct archive *zip, void *user, la_int64_t offset, int whence) {
    off_t at = lseek(((struct input *)user)->fd, offset, whence);
    (void)zip;
    return at < 0 ? ARCHIVE_FATAL : at;
}

static bool read_entries(struct unpacking *unpacking, int fd, struct error *err) {
    struct input input = {.fd = fd};
    archive_read_support_format_zip_seekable(unpacking->zip);
    archive_read_set_seek_callback(unpacking->zip, seek_input);
    if (lseek(fd, 0, SEEK_SET) < 0 ||
        archive_read_open(unpacking->zip, &input, NULL, read_input, NULL) != ARCHIVE_OK)
        return read_failed(unpacking->zip, err);
    for (int entries = 0; entries < MAX_ENTRIES; entries++) {
        struct archive_entry *entry;
        int status = archive_read_next_header(unpacking->zip, &entry);
        if (status != ARCHIVE_OK)
            return status == ARCHIVE_EOF || read_failed(unpacking->zip, err);
        if (!read_entry(unpacking, archive_entry_pathname(entry), err))
            return false;
    }
    return error_set(err, ERR_INVALID, "it has over %d files", MAX_ENTRIES);
}

static json_t *check_hashes(const struct unpacking *unpacking, struct error *err) {
    json_auto_t *package = json_loads(bytes_span(&unpacking->package).data, 0, NULL);
    json_auto_t *digest = json_loads(bytes_span(&unpacking->digest).data, 0, NULL);
    if (!json_is_object(package)) {
        error_set(err, ERR_INVALID, "it is no WACZ file, since it has no valid " PACKAGE);
        return NULL;
    }
    json_auto_t *stated = json_pack("{sO*}", PACKAGE, json_at(digest, "hash"));
    size_t index;
    const char *path;
    json_t *value;
    json_array_foreach (json_at(package, "resources"), index, value)
        json_object_set(stated, json_text_or(value, "path", ""), json_at(value, "hash"));
    json_object_foreach (unpacking->hashes, path, value) {
        bool is_exempt =
            text_equals(path, PACKAGE_DIGEST) || (text_equals(path, PACKAGE) && !digest);
        if (!is_exempt && !json_equal(value, json_object_get(stated, path))) {
            error_set(err, ERR_INVALID, "its %s has been changed or damaged", path);
            return NULL;
        }
    }
    return json_incref(package);
}

json_t *wacz_read(int fd, const struct wacz_file *files, size_t count, struct warc_file *warc,
                  struct error *err) {
    json_auto_t *hashes = json_object();
    struct unpacking unpacking = {archive_read_new(), files,          count, warc,
                                  {.limit = MIB},     {.limit = MIB}, hashes};
    if (warc)
        *warc = (struct warc_file){.fd = fd};
    json_t *package = read_entries(&unpacking, fd, err) ? check_hashes(&unpacking, err) : NULL;
    archive_read_free(unpacking.zip);
    bytes_clear(&unpacking.package);
    bytes_clear(&unpacking.digest);
    return package;
}
