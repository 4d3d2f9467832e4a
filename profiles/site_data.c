#include "profiles/site_data.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "profiles/profile_folder.h"

#include <archive.h>
#include <archive_entry.h>

#define ATTEMPTS 5
#define EMPTY_LOG_BYTES 64 /* a LevelDB log that holds only its schema's version */

/* Below the profile folder. Newer Chromiums keep IndexedDB in buckets under WebStorage. */
static bool is_kept(const char *path) {
    bool in_place =
        text_starts(path, "Default/Local Storage/") || text_starts(path, "Default/LocalStorage") ||
        text_starts(path, "Default/IndexedDB/") || text_starts(path, "Default/WebStorage/");
    return in_place && !strstr(path, "/CacheStorage/") && !text_ends(path, "/LOCK") &&
           !text_ends(path, "/LOG") && !text_ends(path, "/LOG.old");
}

static bool holds_data(const struct file_entry *entry) {
    if (!text_starts(entry->path, "Default/Local Storage/leveldb/"))
        return !text_starts(entry->name, "QuotaManager");
    return text_ends(entry->name, ".ldb") ||
           (text_ends(entry->name, ".log") && entry->stat.st_size > EMPTY_LOG_BYTES);
}

struct survey {
    struct sha256_ctx state; /* of names, sizes and times */
    int64_t bytes, files;
    bool any_data;
};

static bool survey_file(void *user, const struct file_entry *entry, struct error *err) {
    struct survey *survey = user;
    if (!S_ISREG(entry->stat.st_mode) || !is_kept(entry->path))
        return true;
    int64_t facts[] = {entry->stat.st_size, entry->stat.st_mtim.tv_sec,
                       entry->stat.st_mtim.tv_nsec};
    crypto_digest_add(&survey->state, span_of(entry->path));
    crypto_digest_add(&survey->state, (struct span){(char *)facts, sizeof facts});
    survey->any_data |= holds_data(entry);
    if (entry->stat.st_size > SITE_DATA_LIMIT - survey->bytes ||
        ++survey->files > SITE_DATA_MAX_FILES)
        return error_set(err, ERR_TOO_LARGE,
                         "the sites' storage is over 512 MiB or %d files; clear some of it",
                         SITE_DATA_MAX_FILES);
    survey->bytes += entry->stat.st_size;
    return true;
}

static bool take_survey(int profile_fd, struct digest *digest, bool *any_data, struct error *err) {
    struct survey survey = {0};
    sha256_init(&survey.state);
    if (!file_walk(profile_fd, FILE_MAX_DEPTH, survey_file, &survey, err))
        return false;
    *digest = crypto_digest_finish(&survey.state);
    *any_data = survey.any_data;
    return true;
}

struct transfer {
    struct vault vault;
    struct archive *tar;
    struct error *err; /* its kind is set once the vault has failed */
    int64_t bytes, files;
};

/* An error of the vault is the cause, and stays. */
static bool tar_failed(struct transfer *transfer, struct error *err) {
    if (err->kind)
        return false;
    return error_set(err, ERR_SYSTEM, "the archive of site data: %s",
                     archive_error_string(transfer->tar) ?: "");
}

static la_ssize_t write_block(struct archive *tar, void *user, const void *data, size_t len) {
    (void)tar;
    struct transfer *transfer = user;
    return vault_write(&transfer->vault, (struct span){data, len}, transfer->err) ? (la_ssize_t)len
                                                                                  : -1;
}

static bool write_piece(void *user, struct span piece, struct error *err) {
    struct transfer *transfer = user;
    if ((transfer->bytes += (int64_t)piece.len) > SITE_DATA_LIMIT)
        return error_set(err, ERR_TOO_LARGE,
                         "the sites' storage is over 512 MiB; clear some of it");
    return archive_write_data(transfer->tar, piece.data, piece.len) >= 0 ||
           tar_failed(transfer, err);
}

static bool pack_file(void *user, const struct file_entry *entry, struct error *err) {
    struct transfer *transfer = user;
    struct error vanished;
    if (!S_ISREG(entry->stat.st_mode) || !is_kept(entry->path))
        return true;
    AUTO_FD int fd = file_open(entry->dir_fd, entry->name, O_RDONLY, &vanished);
    if (fd < 0)
        return true; /* the second survey will differ */
    struct archive_entry *header = archive_entry_new();
    archive_entry_set_pathname(header, entry->path);
    archive_entry_set_mode(header, S_IFREG | 0600);
    archive_entry_set_size(header, entry->stat.st_size);
    archive_entry_set_mtime(header, entry->stat.st_mtim.tv_sec, entry->stat.st_mtim.tv_nsec);
    int status = archive_write_header(transfer->tar, header);
    archive_entry_free(header);
    return (status >= ARCHIVE_WARN || tar_failed(transfer, err)) &&
           file_pour(fd, write_piece, transfer, err);
}

static bool write_tar(struct transfer *transfer, int profile_fd, struct error *err) {
    if (archive_write_open(transfer->tar, transfer, NULL, write_block, NULL) != ARCHIVE_OK)
        return tar_failed(transfer, err);
    if (!file_walk(profile_fd, FILE_MAX_DEPTH, pack_file, transfer, err))
        return false;
    if (archive_write_close(transfer->tar) != ARCHIVE_OK)
        return tar_failed(transfer, err);
    return vault_finish(&transfer->vault, err);
}

static bool pack_once(int profile_fd, int out_fd, const struct vault_key *key, struct error *err) {
    AUTO_FREE struct transfer *transfer = memory_new(sizeof *transfer);
    transfer->tar = archive_write_new();
    transfer->err = err;
    err->kind = 0;
    archive_write_set_format_pax(transfer->tar);
    archive_write_set_bytes_per_block(transfer->tar, 0);
    bool ok = vault_create(&transfer->vault, out_fd, key, PROFILE_FOLDER_SITE, err) &&
              write_tar(transfer, profile_fd, err);
    archive_write_free(transfer->tar);
    return ok;
}

bool site_data_pack(int profile_fd, int out_fd, const struct vault_key *key, struct error *err) {
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct digest before, after;
        bool any_data = false;
        if (ftruncate(out_fd, 0) < 0 || lseek(out_fd, 0, SEEK_SET) < 0)
            return error_set(err, ERR_SYSTEM, "cannot write the site data: %m");
        if (!take_survey(profile_fd, &before, &any_data, err))
            return false;
        if (!any_data)
            return true;
        if (!pack_once(profile_fd, out_fd, key, err) ||
            !take_survey(profile_fd, &after, &any_data, err))
            return false;
        if (text_equals(before.hex, after.hex))
            return true;
        usleep(100000);
    }
    return error_set(err, ERR_CONFLICT,
                     "a site kept writing to its storage; try again when it is quiet");
}

static la_ssize_t read_block(struct archive *tar, void *user, const void **data) {
    (void)tar;
    struct transfer *transfer = user;
    struct span piece;
    if (!vault_read(&transfer->vault, &piece, transfer->err))
        return -1;
    *data = piece.data;
    return (la_ssize_t)piece.len;
}

/* A walk would not reach a deeper file, to pack it or to remove it. */
static bool is_within_reach(const char *path) {
    int levels = 1;
    for (; *path; path++)
        levels += *path == '/';
    return levels <= FILE_MAX_DEPTH;
}

/* It refuses sparse files, by which a small archive could stand for a file of any size. Packing
 * never writes one. */
static bool unpack_content(struct transfer *transfer, int64_t size, int fd, struct error *err) {
    if (size < 0 || size > SITE_DATA_LIMIT - transfer->bytes ||
        ++transfer->files > SITE_DATA_MAX_FILES)
        return error_set(err, ERR_TOO_LARGE,
                         "the stored site data is over 512 MiB or %d files; roll the profile back",
                         SITE_DATA_MAX_FILES);
    transfer->bytes += size;
    for (int64_t done = 0; done < size;) {
        const void *data = NULL;
        size_t len = 0;
        la_int64_t offset = 0;
        int status = archive_read_data_block(transfer->tar, &data, &len, &offset);
        if (status < ARCHIVE_OK)
            return tar_failed(transfer, err);
        if (status == ARCHIVE_EOF || offset != done || (int64_t)len > size - done)
            return error_set(err, ERR_INVALID,
                             "the stored site data holds a file with gaps; roll the profile back");
        if (!file_write_all(fd, (struct span){data, len}, err))
            return false;
        done += (int64_t)len;
    }
    return true;
}

/* IndexedDB checks the time of a stored file, so that comes back too. */
static bool unpack_file(struct transfer *transfer, struct archive_entry *header, int profile_fd,
                        struct error *err) {
    const char *path = archive_entry_pathname(header);
    if (archive_entry_filetype(header) != AE_IFREG || !path || !is_kept(path) ||
        !is_within_reach(path))
        return error_set(err, ERR_INVALID, "the stored site data holds a file that is none");
    AUTO_FREE char *parent = memory_text(path);
    char *name = strrchr(parent, '/');
    *name++ = '\0';
    AUTO_FD int folder = file_make_folder(profile_fd, parent, err);
    AUTO_FD int fd = folder < 0 ? -1 : file_open(folder, name, O_WRONLY | O_CREAT | O_EXCL, err);
    struct timespec time = {archive_entry_mtime(header), archive_entry_mtime_nsec(header)};
    if (fd < 0 || !unpack_content(transfer, archive_entry_size(header), fd, err))
        return false;
    if (futimens(fd, (struct timespec[]){time, time}) < 0)
        return error_set(err, ERR_SYSTEM, "cannot set the time of a file of site data: %m");
    return true;
}

bool site_data_unpack(int in_fd, const struct vault_key *key, int profile_fd, struct error *err) {
    AUTO_FREE struct transfer *transfer = memory_new(sizeof *transfer);
    transfer->tar = archive_read_new();
    transfer->err = err;
    err->kind = 0;
    archive_read_support_format_tar(transfer->tar);
    bool ok = vault_open(&transfer->vault, in_fd, key, PROFILE_FOLDER_SITE, err);
    int status =
        ok ? archive_read_open(transfer->tar, transfer, NULL, read_block, NULL) : ARCHIVE_FATAL;
    struct archive_entry *header;
    while (ok && status >= ARCHIVE_WARN && status != ARCHIVE_EOF) {
        status = archive_read_next_header(transfer->tar, &header);
        if (status == ARCHIVE_OK || status == ARCHIVE_WARN)
            ok = unpack_file(transfer, header, profile_fd, err);
    }
    ok = ok && (status == ARCHIVE_EOF || tar_failed(transfer, err));
    for (struct span piece; ok && !transfer->vault.ended;)
        ok = vault_read(&transfer->vault, &piece, err);
    archive_read_free(transfer->tar);
    return ok;
}
