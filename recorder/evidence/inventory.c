#include "recorder/evidence/inventory.h"

#include "base/memory.h"
#include "base/os/file.h"
#include "base/text.h"
#include "recorder/evidence/bag.h"
#include "recorder/evidence/timestamp.h"
#include "recorder/evidence/zip_directory.h"
#include "recorder/log/action_log.h"

#include <archive.h>
#include <archive_entry.h>

#define ALL_TEXT_LIMIT (256 * MIB)

struct inventory {
    json_t *files;
    size_t text_bytes;
    const char *prefix; /* for a folder that is itself one session */
};

struct reading {
    struct sha256_ctx hash;
    bool keep_text, is_log, ended;
    struct bytes text;
    struct action_chain chain;
    struct error chain_fault;
};

static void on_log_line(void *user, struct span line) {
    ((struct reading *)user)->ended = action_line_is(line, "session.end");
}

/* A bundle may have been zipped again from a folder further up or down. */
static bool is_named(const char *path, const char *name) {
    size_t before = strlen(path) - strlen(name);
    return text_ends(path, name) && (!before || path[before - 1] == '/');
}

static bool is_read_whole(const char *path) {
    return is_named(path, BAG_MANIFEST) || is_named(path, BAG_TAG_MANIFEST) ||
           is_named(path, BAG_SESSION) || is_named(path, BAG_INDEX) ||
           text_ends(path, ".minisig") || text_ends(path, TIMESTAMP_LATE);
}

static void reading_init(struct reading *reading, const char *path) {
    *reading = (struct reading){
        .keep_text = is_read_whole(path),
        .is_log = is_named(path, BAG_ACTIONS),
        .text.limit = BAG_TEXT_LIMIT,
    };
    sha256_init(&reading->hash);
    action_chain_init(&reading->chain);
    reading->chain.on_line = on_log_line;
    reading->chain.user = reading;
}

static bool reading_add(void *user, struct span piece, struct error *err) {
    struct reading *reading = user;
    crypto_digest_add(&reading->hash, piece);
    if (reading->is_log && !reading->chain_fault.kind)
        action_chain_feed(&reading->chain, piece, &reading->chain_fault);
    return !reading->keep_text || bytes_add(&reading->text, piece, err);
}

static json_t *describe_chain(const struct reading *reading) {
    if (reading->chain_fault.kind)
        return json_pack("{so}", "fault", json_clean(reading->chain_fault.message));
    if (reading->chain.partial.len)
        return json_pack("{ss}", "fault", "its last line is cut off");
    return json_pack("{sI ss sb}", "entries", (json_int_t)reading->chain.seq, "head",
                     reading->chain.head.hex, "ended", reading->ended);
}

static json_t *describe_file(struct reading *reading) {
    json_t *file = json_pack("{ss}", "sha256", crypto_digest_finish(&reading->hash).hex);
    struct span text = bytes_span(&reading->text);
    if (reading->keep_text)
        json_put(file, "text", json_stringn_nocheck(text.data, text.len));
    if (reading->is_log)
        json_put(file, "chain", describe_chain(reading));
    return file;
}

/* Takes `file`. */
static bool add_file(struct inventory *inventory, const char *path, json_t *file,
                     struct error *err) {
    json_auto_t *name = json_clean(path);
    if (json_object_get(inventory->files, json_string_value(name))) {
        json_decref(file);
        file = json_pack("{ss}", "fault", "is in the archive twice, so tools would differ on it");
    }
    json_object_set_new(inventory->files, json_string_value(name), file);
    if (json_object_size(inventory->files) <= INVENTORY_MAX_FILES &&
        inventory->text_bytes <= ALL_TEXT_LIMIT)
        return true;
    return error_set(err, ERR_TOO_LARGE,
                     "it holds more than %d files or 256 MiB of manifests; export fewer sessions",
                     INVENTORY_MAX_FILES);
}

static bool add_fault(struct inventory *inventory, const char *path, const char *fault,
                      struct error *err) {
    return add_file(inventory, path, json_pack("{so}", "fault", json_clean(fault)), err);
}

static bool reading_finish(struct inventory *inventory, const char *path, struct reading *reading,
                           const struct error *failure, struct error *err) {
    inventory->text_bytes += reading->text.len;
    bool ok = failure ? add_fault(inventory, path, failure->message, err)
                      : add_file(inventory, path, describe_file(reading), err);
    bytes_clear(&reading->text);
    action_chain_clear(&reading->chain);
    return ok;
}

static bool escapes(const char *path) {
    for (struct span rest = span_of(path); rest.len;) {
        struct span part = span_cut(&rest, '/');
        if (!part.len || span_equals(part, "..") || span_contains(part, "\\") ||
            span_contains(part, ":"))
            return true;
    }
    return false;
}

static bool read_zip_entry(struct inventory *inventory, struct archive *zip,
                           struct archive_entry *entry, struct error *err) {
    const char *path = archive_entry_pathname(entry) ?: "(a name that is not text)";
    while (text_starts(path, "./"))
        path += 2;
    if (escapes(path))
        return add_fault(inventory, path, "would be unpacked outside the bundle's folder", err);
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return true;
    if (archive_entry_filetype(entry) != AE_IFREG)
        return add_fault(inventory, path, "is a link or a device, not a file", err);
    struct reading reading;
    struct error failure = {0};
    reading_init(&reading, path);
    char piece[128 * KIB];
    for (ssize_t n = 1; n > 0 && !failure.kind;) {
        n = archive_read_data(zip, piece, sizeof piece);
        if (n < 0)
            error_set(&failure, ERR_INVALID, "was changed or damaged inside the archive (%s)",
                      archive_error_string(zip) ?: "it cannot be read");
        else
            reading_add(&reading, (struct span){piece, (size_t)n}, &failure);
    }
    return reading_finish(inventory, path, &reading, failure.kind ? &failure : NULL, err);
}

static bool read_zip(struct inventory *inventory, int fd, struct error *err) {
    struct archive *zip = archive_read_new();
    archive_read_support_format_zip_seekable(zip); /* by its directory, as unzip reads it */
    archive_read_set_options(zip, "zip:mac-ext="); /* show __MACOSX files rather than hide them */
    int status = archive_read_open_fd(zip, fd, 128 * KIB);
    struct archive_entry *entry;
    int64_t entries = 0;
    bool ok = true;
    while (ok && status >= ARCHIVE_WARN) {
        status = archive_read_next_header(zip, &entry);
        if (status < ARCHIVE_WARN || status == ARCHIVE_EOF)
            break;
        ok = read_zip_entry(inventory, zip, entry, err);
        entries++;
    }
    if (ok && status != ARCHIVE_EOF)
        ok = error_set(err, ERR_INVALID,
                       "not a whole ZIP file (%s); if it was cut off, copy or export it again",
                       archive_error_string(zip) ?: "it cannot be read");
    archive_read_free(zip);
    struct error fault;
    if (ok && !zip_directory_agrees(fd, entries, &fault))
        return add_fault(inventory, "(the ZIP's directory)", fault.message, err);
    return ok;
}

static bool read_folder_entry(void *user, const struct file_entry *entry, struct error *err) {
    struct inventory *inventory = user;
    AUTO_FREE char *path = memory_format("%s%s", inventory->prefix, entry->path);
    if (S_ISDIR(entry->stat.st_mode))
        return true;
    struct reading reading;
    struct error failure;
    reading_init(&reading, path);
    AUTO_FD int fd = file_open(entry->dir_fd, entry->name, O_RDONLY, &failure);
    bool ok = fd >= 0 && file_pour(fd, reading_add, &reading, &failure);
    return reading_finish(inventory, path, &reading, ok ? NULL : &failure, err);
}

json_t *inventory_read(const char *path, struct error *err) {
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_set(err, ERR_NOT_FOUND, "cannot open it: %m");
        return NULL;
    }
    bool is_bag = faccessat(fd, BAG_TAG_MANIFEST, F_OK, 0) == 0 ||
                  faccessat(fd, BAG_DECLARATION, F_OK, 0) == 0;
    AUTO_FREE char *full = is_bag ? realpath(path, NULL) : NULL;
    AUTO_FREE char *prefix = full ? memory_format("%s/", strrchr(full, '/') + 1) : memory_text("");
    json_auto_t *files = json_object();
    struct inventory inventory = {.files = files, .prefix = prefix};
    bool ok = S_ISDIR(status.st_mode)
                  ? file_walk(fd, FILE_MAX_DEPTH, read_folder_entry, &inventory, err)
                  : read_zip(&inventory, fd, err);
    return ok ? json_incref(files) : NULL;
}
