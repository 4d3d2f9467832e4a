#include "recorder/evidence/bundle_extract.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "recorder/evidence/bag.h"

#include <archive.h>
#include <archive_entry.h>

#define EXTRACTED_LIMIT ((int64_t)5 << 30)

struct search {
    const char *name;
    int sessions, fd;
};

/* macOS adds a shadow of each file to a ZIP, under __MACOSX. */
static bool is_file_of_bag(const char *path, const char *name) {
    if (!path || !text_ends(path, name) || text_starts(path, "__MACOSX/"))
        return false;
    size_t folder_len = strlen(path) - strlen(name);
    return !folder_len || path[folder_len - 1] == '/';
}

static bool visit_file(void *user, const struct file_entry *entry, struct error *err) {
    struct search *search = user;
    search->sessions += is_file_of_bag(entry->path, BAG_SESSION);
    if (search->fd >= 0 || !is_file_of_bag(entry->path, search->name))
        return true;
    search->fd = file_open(entry->dir_fd, entry->name, O_RDONLY, err);
    return search->fd >= 0;
}

static bool zip_is_damaged(struct archive *zip, struct error *err) {
    return error_set(err, ERR_INVALID, "it is not a whole ZIP file (%s); export the session again",
                     archive_error_string(zip) ?: "unknown fault");
}

static bool copy_entry(struct archive *zip, struct search *search, struct error *err) {
    const char *folder = getenv("TMPDIR") ?: "/tmp";
    search->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (search->fd < 0)
        return error_set(err, ERR_SYSTEM, "cannot make a file in %s: %m; set TMPDIR", folder);
    char piece[64 * KIB];
    int64_t size = 0;
    for (ssize_t got; (got = archive_read_data(zip, piece, sizeof piece)); size += got) {
        if (got < 0)
            return zip_is_damaged(zip, err);
        if (size > EXTRACTED_LIMIT)
            return error_set(err, ERR_TOO_LARGE, "its %s is larger than 5 GiB", search->name);
        if (!file_write_all(search->fd, (struct span){piece, (size_t)got}, err))
            return false;
    }
    return true;
}

static bool search_zip(struct archive *zip, int fd, struct search *search, struct error *err) {
    archive_read_support_format_zip_seekable(zip);
    if (archive_read_open_fd(zip, fd, 64 * KIB) != ARCHIVE_OK)
        return zip_is_damaged(zip, err);
    struct archive_entry *entry;
    for (int status; (status = archive_read_next_header(zip, &entry)) != ARCHIVE_EOF;) {
        if (status < ARCHIVE_WARN)
            return zip_is_damaged(zip, err);
        const char *path = archive_entry_pathname(entry);
        search->sessions += is_file_of_bag(path, BAG_SESSION);
        if (search->fd < 0 && is_file_of_bag(path, search->name) && !copy_entry(zip, search, err))
            return false;
    }
    return true;
}

static bool search_bundle(int fd, struct search *search, struct error *err) {
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode))
        return file_walk(fd, 4, visit_file, search, err);
    struct archive *zip = archive_read_new();
    bool ok = search_zip(zip, fd, search, err);
    archive_read_free(zip);
    return ok;
}

static bool check_found(const struct search *search, struct error *err) {
    if (!search->sessions)
        return error_set(err, ERR_INVALID,
                         "it holds no session; name a bundle from `vitrine export`");
    if (search->sessions > 1)
        return error_set(err, ERR_INVALID,
                         "it holds %d sessions; unpack it, and name the folder of one",
                         search->sessions);
    return search->fd >= 0 || error_set(err, ERR_NOT_FOUND, "its session has no %s", search->name);
}

int bundle_extract(const char *bundle, const char *name, struct error *err) {
    struct search search = {name, .fd = -1};
    AUTO_FD int fd = open(bundle, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        error_set(err, ERR_INVALID, "cannot open it: %m");
    else if (search_bundle(fd, &search, err) && check_found(&search, err))
        return search.fd;
    drop_fd(&search.fd);
    error_prefix(err, "%s", bundle);
    return -1;
}
