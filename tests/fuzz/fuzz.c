#include "tests/fuzz/fuzz.h"

#include "base/crypto.h"
#include "base/os/file.h"

#include <archive.h>
#include <archive_entry.h>
#include <ftw.h>
#include <sys/mman.h>

unsigned fuzz_byte(struct span *in) {
    struct span taken = fuzz_take(in, 1);
    return taken.len ? (unsigned char)taken.data[0] : 0;
}

struct span fuzz_take(struct span *in, size_t count) {
    if (!in->len)
        return SPAN("");
    struct span taken = {in->data, count < in->len ? count : in->len};
    *in = (struct span){in->data + taken.len, in->len - taken.len};
    return taken;
}

char *fuzz_text(struct span text) {
    return memory_format("%.*s", (int)text.len, text.len ? text.data : "");
}

bool fuzz_same(struct span a, struct span b) {
    return a.len == b.len && (!a.len || memcmp(a.data, b.data, a.len) == 0);
}

bool fuzz_holds(struct span text, const char *part) {
    return text.len && memmem(text.data, text.len, part, strlen(part));
}

void fuzz_add(struct bytes *out, struct span piece) {
    struct error err;
    if (!bytes_add(out, piece, &err))
        abort();
}

void fuzz_check_error(const struct error *err) {
    assert(err->kind >= ERR_INVALID && err->kind <= ERR_SYSTEM && err->message[0]);
}

int fuzz_file(struct span content) {
    struct error err;
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    if (fd < 0 || !file_write_all(fd, content, &err) || lseek(fd, 0, SEEK_SET) != 0)
        abort();
    return fd;
}

static la_ssize_t collect(struct archive *archive, void *out, const void *data, size_t len) {
    fuzz_add(out, (struct span){data, len});
    return (la_ssize_t)len;
}

void fuzz_archive(const struct fuzz_entry *entries, size_t count, bool zip, struct bytes *out) {
    struct archive *archive = archive_write_new();
    (zip ? archive_write_set_format_zip : archive_write_set_format_pax_restricted)(archive);
    if (zip)
        archive_write_zip_set_compression_store(archive);
    archive_write_set_bytes_per_block(archive, 0);
    archive_write_open(archive, out, NULL, collect, NULL);
    for (const struct fuzz_entry *entry = entries; entry < entries + count; entry++) {
        struct archive_entry *header = archive_entry_new();
        archive_entry_set_pathname(header, entry->path);
        archive_entry_set_mode(header, entry->type | 0600);
        archive_entry_set_size(header, (la_int64_t)entry->content.len);
        if (entry->type == S_IFLNK)
            archive_entry_set_symlink(header, "..");
        if (*entry->path && archive_write_header(archive, header) >= ARCHIVE_WARN &&
            entry->type == S_IFREG)
            archive_write_data(archive, entry->content.data, entry->content.len);
        archive_entry_free(header);
    }
    archive_write_free(archive);
}

void fuzz_archive_from(struct span in, bool zip, struct bytes *out) {
    struct fuzz_entry entries[8] = {0};
    size_t count = 0;
    for (; in.len && count < COUNT(entries); count++) {
        struct span text = span_cut(&in, '\0');
        unsigned type = fuzz_byte(&text);
        entries[count].type = type == 'l'   ? S_IFLNK
                              : type == 'd' ? S_IFDIR
                              : type == 'p' ? S_IFIFO
                                            : S_IFREG;
        entries[count].path = fuzz_text(span_cut(&text, '\n'));
        entries[count].content = fuzz_take(&text, text.len);
    }
    fuzz_archive(entries, count, zip, out);
    while (count)
        free((char *)entries[--count].path);
}

bool fuzz_climbs_too_far(struct span in) {
    size_t steps = 0;
    for (size_t i = 1; i < in.len; i++)
        steps += in.data[i - 1] == '.' && in.data[i] == '.';
    return steps > 4;
}

static bool note_file(void *files, const struct file_entry *entry, struct error *err) {
    bool inside = text_starts(entry->path, FUZZ_INSIDE "/");
    if (S_ISDIR(entry->stat.st_mode)) {
        assert(inside || text_starts(FUZZ_INSIDE, entry->path));
        return true;
    }
    assert(inside && S_ISREG(entry->stat.st_mode) && entry->stat.st_nlink == 1);
    struct digest digest = {"large"};
    AUTO_FD int fd = file_open(entry->dir_fd, entry->name, O_RDONLY, err);
    return (entry->stat.st_size > (off_t)MIB || file_digest(fd, &digest, err)) &&
           json_object_set_new_nocheck(files, entry->path, json_string(digest.hex)) == 0;
}

json_t *fuzz_files_inside(int folder_fd) {
    struct error err;
    json_t *files = json_object();
    if (!file_walk(folder_fd, 2 * FILE_MAX_DEPTH, note_file, files, &err))
        abort();
    return files;
}

void fuzz_folder_init(struct fuzz_folder *folder) {
    const char *parent = getenv("TMPDIR");
    snprintf(folder->path, sizeof folder->path, "%s/vitrine-fuzz-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(folder->path))
        abort();
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    assert(folder->fd >= 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    return remove(path);
}

void fuzz_folder_clear(struct fuzz_folder *folder) {
    drop_fd(&folder->fd);
    if (nftw(folder->path, remove_entry, FILE_MAX_DEPTH, FTW_DEPTH | FTW_PHYS) != 0)
        abort();
}
