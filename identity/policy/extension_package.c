#include "identity/policy/extension_package.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"

#include <archive.h>
#include <archive_entry.h>

#define MANIFEST "manifest.json"
#define MAX_DEPTH 12
#define MAX_PATH 255
#define CRX_HEAD 12 /* the mark, the version, and the length of the signatures */

struct reading {
    int folder_fd;          /* -1: nothing is written */
    char top[MAX_PATH + 1]; /* what stands before the manifest's name */
    json_t *paths;          /* so far, as keys: true for a file, false for a folder */
    int64_t entries, files, size;
    struct bytes manifest;
};

static bool damaged(struct archive *zip, struct error *err) {
    const char *why = archive_error_string(zip);
    return error_set(err, ERR_INVALID,
                     "it is not a whole, unencrypted ZIP or CRX (%.200s); pack it again",
                     why ? why : "unreadable");
}

static struct span without_signatures(struct span package) {
    const unsigned char *head = (const unsigned char *)package.data;
    if (package.len < CRX_HEAD || memcmp(head, "Cr24\3\0\0\0", 8) != 0)
        return package;
    size_t len = head[8] | head[9] << 8 | head[10] << 16 | (size_t)head[11] << 24;
    return span_from(package, len < package.len - CRX_HEAD ? CRX_HEAD + len : package.len);
}

static bool is_plain_path(const char *path) {
    size_t depth = 0;
    for (struct span rest = span_of(path); rest.len; depth++) {
        struct span part = span_cut(&rest, '/');
        if (!part.len || span_equals(part, ".") || span_equals(part, ".."))
            return false;
    }
    return depth && depth <= MAX_DEPTH && strlen(path) <= MAX_PATH && !strchr(path, '\\');
}

static bool check_entry(struct archive_entry *entry, const char *path, struct error *err) {
    mode_t type = archive_entry_filetype(entry);
    if (!path || !is_plain_path(path))
        return error_set(err, ERR_INVALID,
                         "the path \"%.100s\" climbs out of the extension, or is over %d bytes or "
                         "%d levels; pack the extension's own folder",
                         path ? path : "", MAX_PATH, MAX_DEPTH);
    return type == AE_IFREG || type == AE_IFDIR ||
           error_set(err, ERR_INVALID,
                     "\"%s\" is a link or a special file; put a copy in its place", path);
}

/* A name that stands twice would let the browser run another file than the one that was read. */
static bool claim_path(struct reading *reading, const char *path, struct error *err) {
    bool clash = json_object_get(reading->paths, path);
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        clash |= json_is_true(json_object_getn(reading->paths, path, (size_t)(slash - path)));
        json_object_setn_new_nocheck(reading->paths, path, (size_t)(slash - path), json_false());
    }
    json_object_set_new_nocheck(reading->paths, path, json_true());
    return !clash || error_set(err, ERR_INVALID, "\"%s\" is in it twice; pack it again", path);
}

static int create_file(int folder_fd, const char *path, struct error *err) {
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *parent = memory_format("%.*s", slash ? (int)(slash - path) : 0, path);
    AUTO_FD int made = file_make_folder(folder_fd, parent, err);
    return made < 0 ? -1 : file_open(folder_fd, path, O_WRONLY | O_CREAT | O_EXCL, err);
}

/* The sizes that a ZIP states can lie, so what comes out is counted. */
static bool read_file(struct reading *reading, struct archive *zip, const char *path,
                      struct error *err) {
    bool inside = text_starts(path, reading->top), writes = inside && reading->folder_fd >= 0;
    const char *name = path + (inside ? strlen(reading->top) : 0);
    AUTO_FD int fd = writes ? create_file(reading->folder_fd, name, err) : -1;
    if (writes && fd < 0)
        return false;
    reading->files += inside;
    char piece[64 * KIB];
    for (la_ssize_t len; (len = archive_read_data(zip, piece, sizeof piece));) {
        if (len < 0)
            return damaged(zip, err);
        struct span data = {piece, (size_t)len};
        if ((reading->size += len) > EXTENSION_MAX_UNPACKED)
            return error_set(err, ERR_TOO_LARGE,
                             "it unpacks to more than 256 MiB; leave out what it does not need");
        if (inside && text_equals(name, MANIFEST) && !bytes_add(&reading->manifest, data, err))
            return error_prefix(err, MANIFEST);
        if (writes && !file_write_all(fd, data, err))
            return false;
    }
    return true;
}

static bool take_entry(struct reading *reading, struct archive *zip, const char *path,
                       struct error *err) {
    return claim_path(reading, path, err) && read_file(reading, zip, path, err);
}

/* Keeps "" if the manifest is at the top, else the first folder that has one. */
static bool find_top(struct reading *reading, struct archive *zip, const char *path,
                     struct error *err) {
    (void)zip;
    (void)err;
    const char *slash = strchr(path, '/');
    if (text_equals(path, MANIFEST))
        reading->top[0] = '\0';
    else if (slash && text_equals(slash + 1, MANIFEST) && text_equals(reading->top, "/"))
        snprintf(reading->top, sizeof reading->top, "%.*s/", (int)(slash - path), path);
    return true;
}

static bool each_file(struct span package, struct reading *reading,
                      bool (*visit)(struct reading *, struct archive *, const char *,
                                    struct error *),
                      struct error *err) {
    struct archive *zip = archive_read_new();
    struct archive_entry *entry;
    struct span data = without_signatures(package);
    archive_read_support_format_zip_seekable(zip);
    bool ok = archive_read_open_memory(zip, data.data, data.len) == ARCHIVE_OK || damaged(zip, err);
    reading->entries = 0;
    for (int status; ok && (status = archive_read_next_header(zip, &entry)) != ARCHIVE_EOF;) {
        const char *path = status < ARCHIVE_WARN ? NULL : archive_entry_pathname(entry);
        if (status < ARCHIVE_WARN)
            ok = damaged(zip, err);
        else if (++reading->entries > EXTENSION_MAX_FILES)
            ok = error_set(err, ERR_TOO_LARGE,
                           "it has more than %d files and folders; leave out what it does not need",
                           EXTENSION_MAX_FILES);
        else
            ok = check_entry(entry, path, err) &&
                 (archive_entry_filetype(entry) == AE_IFDIR || visit(reading, zip, path, err));
    }
    archive_read_free(zip);
    return ok;
}

static bool read_package(struct span package, struct reading *reading, struct error *err) {
    json_auto_t *paths = reading->paths = json_object();
    TEXT_SET(reading->top, "/");
    reading->manifest.limit = MIB;
    if (!each_file(package, reading, find_top, err))
        return false;
    if (text_equals(reading->top, "/"))
        return error_set(err, ERR_INVALID,
                         "it has no " MANIFEST " at its top; give the folder that holds that file");
    return each_file(package, reading, take_entry, err);
}

/* A permission is a name, or an object with names as keys. Optional ones count too. */
static json_t *permissions_of(const json_t *manifest) {
    static const char *const lists[] = {"permissions", "optional_permissions"};
    json_t *names = json_array(), *entry;
    size_t index;
    for (size_t i = 0; i < COUNT(lists); i++) {
        json_array_foreach (json_object_get(manifest, lists[i]), index, entry) {
            const char *name = json_is_object(entry) ? json_object_iter_key(json_object_iter(entry))
                                                     : json_string_value(entry);
            if (text_is_name(name) && !json_lists(names, name) && json_array_size(names) < 1000)
                json_array_append_new(names, json_string(name));
        }
    }
    return names;
}

static json_t *describe(const struct reading *reading, struct error *err) {
    json_auto_t *manifest = json_read_document(bytes_span(&reading->manifest), err);
    json_auto_t *permissions = permissions_of(manifest);
    struct span title = json_span(json_at(manifest, "name"));
    struct span version = json_span(json_at(manifest, "version"));
    if (!manifest)
        error_prefix(err, MANIFEST " must be plain JSON, without comments");
    else if (json_int_or(manifest, "manifest_version", 0) != 3)
        error_set(err, ERR_INVALID,
                  "Chromium runs only Manifest V3, and its manifest_version is not 3; get a newer "
                  "release of the extension");
    else if (!title.len || !version.len)
        error_set(err, ERR_INVALID, MANIFEST " lacks a name or a version; add them");
    else if (json_array_size(permissions) > 200)
        error_set(err, ERR_INVALID, MANIFEST " asks for over 200 permissions; remove some");
    else
        return json_pack("{so so sO sb sb sI sI}", "title", json_clean_span(title, 200), "version",
                         json_clean_span(version, 64), "permissions", permissions, "worker",
                         json_at(manifest, "background.service_worker") != NULL, "ruleSets",
                         json_at(manifest, "declarative_net_request") != NULL, "files",
                         (json_int_t)reading->files, "size", (json_int_t)reading->size);
    return NULL;
}

json_t *extension_package_inspect(struct span package, struct error *err) {
    struct reading reading = {.folder_fd = -1};
    json_t *facts = read_package(package, &reading, err) ? describe(&reading, err) : NULL;
    bytes_clear(&reading.manifest);
    return facts;
}

bool extension_package_unpack(struct span package, int folder_fd, struct error *err) {
    struct reading reading = {.folder_fd = folder_fd};
    bool ok = read_package(package, &reading, err);
    bytes_clear(&reading.manifest);
    return ok;
}

struct packing {
    struct archive *zip;
    struct bytes *out;
    struct error full;
};

static la_ssize_t collect(struct archive *zip, void *user, const void *data, size_t len) {
    (void)zip;
    struct packing *packing = user;
    return bytes_append(packing->out, data, len, &packing->full) ? (la_ssize_t)len : -1;
}

static bool packing_failed(struct packing *packing, struct error *err) {
    if (!packing->full.kind)
        return error_set(err, ERR_SYSTEM, "cannot pack it: %s", archive_error_string(packing->zip));
    return error_set(err, ERR_TOO_LARGE,
                     "packed, it is over %zu MiB; leave out what it does not need",
                     packing->out->limit / MIB);
}

static bool pack_piece(void *user, struct span piece, struct error *err) {
    struct packing *packing = user;
    return archive_write_data(packing->zip, piece.data, piece.len) >= 0 ||
           packing_failed(packing, err);
}

static bool pack_file(void *user, const struct file_entry *file, struct error *err) {
    struct packing *packing = user;
    struct archive_entry *entry = archive_entry_new();
    bool is_folder = S_ISDIR(file->stat.st_mode);
    archive_entry_set_pathname(entry, file->path);
    archive_entry_set_mode(entry, (file->stat.st_mode & S_IFMT) | 0644);
    archive_entry_set_size(entry, file->stat.st_size);
    bool ok = check_entry(entry, file->path, err);
    if (ok && !is_folder && archive_write_header(packing->zip, entry) < ARCHIVE_WARN)
        ok = packing_failed(packing, err);
    archive_entry_free(entry);
    if (!ok || is_folder)
        return ok;
    AUTO_FD int fd = file_open(file->dir_fd, file->name, O_RDONLY, err);
    return fd >= 0 && file_pour(fd, pack_piece, packing, err);
}

static bool write_zip(struct packing *packing, int folder_fd, struct error *err) {
    if (archive_write_open(packing->zip, packing, NULL, collect, NULL) != ARCHIVE_OK)
        return packing_failed(packing, err);
    if (!file_walk(folder_fd, MAX_DEPTH + 1, pack_file, packing, err))
        return false;
    return archive_write_close(packing->zip) == ARCHIVE_OK || packing_failed(packing, err);
}

bool extension_package_pack(int folder_fd, struct bytes *out, struct error *err) {
    struct packing packing = {.zip = archive_write_new(), .out = out};
    archive_write_set_format_zip(packing.zip);
    archive_write_set_bytes_per_block(packing.zip, 0);
    bool ok = write_zip(&packing, folder_fd, err);
    archive_write_free(packing.zip);
    return ok;
}
