#include "base/os/file.h"

#include "base/memory.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <linux/openat2.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#define FEW_INODES 256

static bool system_error(struct error *err, const char *verb, const char *path) {
    return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_SYSTEM, "cannot %s %s: %m", verb,
                     path);
}

int file_open(int dir_fd, const char *path, int flags, struct error *err) {
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC | O_NONBLOCK), /* a planted FIFO must not block */
        .mode = flags & O_CREAT ? 0600 : 0,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    AUTO_FD int fd = (int)syscall(SYS_openat2, dir_fd, path, &how, sizeof how);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        system_error(err, "open", path);
    else if (!(flags & O_DIRECTORY) && !S_ISREG(status.st_mode))
        error_set(err, ERR_INVALID, "%s is not a regular file", path);
    else
        return take_fd(&fd);
    return -1;
}

int file_make_folder(int dir_fd, const char *path, struct error *err) {
    int fd = fcntl(dir_fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        system_error(err, "make the folder", path);
    for (struct span rest = span_of(path); rest.len && fd >= 0;) {
        AUTO_FD int parent = take_fd(&fd);
        char name[NAME_MAX + 1];
        span_copy(span_cut(&rest, '/'), name, sizeof name);
        if (mkdirat(parent, name, 0700) < 0 && errno != EEXIST)
            system_error(err, "make the folder", path);
        else
            fd = file_open(parent, name, O_RDONLY | O_DIRECTORY, err);
    }
    return fd;
}

char *file_absolute_path(const char *path) {
    AUTO_FREE char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    return here ? memory_format("%s/%s", here, path) : memory_text(path);
}

bool file_make_path(const char *path, struct error *err) {
    AUTO_FREE char *copy = memory_format("%s/", path);
    for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(copy, 0700) < 0 && errno != EEXIST)
            return system_error(err, "make the folder", copy);
        *slash = '/';
    }
    return true;
}

bool file_pour(int fd, bool (*sink)(void *user, struct span piece, struct error *err), void *user,
               struct error *err) {
    char piece[64 * KIB];
    for (;;) {
        ssize_t n = read(fd, piece, sizeof piece);
        if (n == 0)
            return true;
        if (n < 0 && errno != EINTR)
            return error_set(err, ERR_SYSTEM, "cannot read: %m");
        if (n > 0 && !sink(user, (struct span){piece, (size_t)n}, err))
            return false;
    }
}

static bool collect(void *out, struct span piece, struct error *err) {
    return bytes_add(out, piece, err);
}

bool file_read_all(int fd, struct bytes *out, struct error *err) {
    return bytes_add(out, SPAN(""), err) && file_pour(fd, collect, out, err);
}

bool file_read(int dir_fd, const char *path, struct bytes *out, struct error *err) {
    AUTO_FD int fd = file_open(dir_fd, path, O_RDONLY, err);
    return fd >= 0 && (file_read_all(fd, out, err) || error_prefix(err, "%s", path));
}

bool file_read_path(const char *path, struct bytes *out, struct error *err) {
    AUTO_FD int fd = text_equals(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return system_error(err, "open", path);
    return file_read_all(fd, out, err) || error_prefix(err, "%s", path);
}

static bool add_to_digest(void *state, struct span piece, struct error *err) {
    (void)err;
    crypto_digest_add(state, piece);
    return true;
}

bool file_digest(int fd, struct digest *out, struct error *err) {
    struct sha256_ctx state;
    sha256_init(&state);
    if (!file_pour(fd, add_to_digest, &state, err))
        return false;
    *out = crypto_digest_finish(&state);
    return true;
}

bool file_write_all(int fd, struct span data, struct error *err) {
    while (data.len) {
        ssize_t n = write(fd, data.data, data.len);
        if (n < 0 && errno != EINTR)
            return error_set(err, ERR_SYSTEM, "cannot write: %m");
        data = span_from(data, n < 0 ? 0 : (size_t)n);
    }
    return true;
}

bool file_write(int dir_fd, const char *path, struct span data, struct error *err) {
    AUTO_FD int fd = file_open(dir_fd, path, O_WRONLY | O_CREAT | O_TRUNC, err);
    if (fd < 0)
        return false;
    if (!file_write_all(fd, data, err))
        return error_prefix(err, "%s", path);
    return close(take_fd(&fd)) == 0 || system_error(err, "write", path);
}

bool file_replace_unsynced(int dir_fd, const char *name,
                           bool (*fill)(void *user, int fd, struct error *err), void *user,
                           struct error *err) {
    AUTO_FREE char *draft = memory_format(".%s.new", name);
    AUTO_FD int fd = file_open(dir_fd, draft, O_WRONLY | O_CREAT | O_TRUNC, err);
    bool ok = fd >= 0 && fill(user, fd, err);
    if (ok && renameat(dir_fd, draft, dir_fd, name) < 0)
        ok = system_error(err, "write", name);
    if (!ok)
        unlinkat(dir_fd, draft, 0);
    return ok;
}

struct content {
    const char *name;
    struct span data;
    mode_t mode;
};

static bool write_synced(void *user, int fd, struct error *err) {
    const struct content *content = user;
    if (!file_write_all(fd, content->data, err))
        return error_prefix(err, "%s", content->name);
    return (fchmod(fd, content->mode) == 0 && fsync(fd) == 0) ||
           system_error(err, "write", content->name);
}

bool file_replace(int dir_fd, const char *name, struct span data, mode_t mode, struct error *err) {
    struct content content = {name, data, mode};
    if (!file_replace_unsynced(dir_fd, name, write_synced, &content, err))
        return false;
    return fsync(dir_fd) == 0 || system_error(err, "write", name);
}

bool file_sync(int dir_fd, const char *path, int flags, struct error *err) {
    AUTO_FD int fd = file_open(dir_fd, path, O_RDONLY | flags, err);
    return fd >= 0 && (fsync(fd) == 0 || system_error(err, "write", path));
}

bool file_link(int fd, int dir_fd, const char *name, struct error *err) {
    AUTO_FREE char *path = memory_format("/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, path, dir_fd, name, AT_SYMLINK_FOLLOW) == 0 ||
           error_set(err, ERR_SYSTEM, "cannot link %s: %m; keep the data folder on one file system",
                     name);
}

int64_t file_free_bytes(int fd) {
    struct statvfs disk;
    if (fstatvfs(fd, &disk) < 0 || !disk.f_blocks)
        return INT64_MAX;
    if (disk.f_files && disk.f_favail < FEW_INODES)
        return 0;
    return (int64_t)(disk.f_bavail * disk.f_frsize);
}

struct walk {
    bool (*visit)(void *user, const struct file_entry *entry, struct error *err);
    void *user;
};

static int is_child(const struct dirent *entry) {
    return !text_equals(entry->d_name, ".") && !text_equals(entry->d_name, "..");
}

static bool walk_folder(const struct walk *walk, int dir_fd, const char *prefix, int depth,
                        struct error *err);

static bool walk_entry(const struct walk *walk, int dir_fd, const char *prefix, const char *name,
                       int depth, struct error *err) {
    AUTO_FREE char *path = memory_format("%s%s%s", prefix, *prefix ? "/" : "", name);
    struct file_entry entry = {.dir_fd = dir_fd, .name = name, .path = path};
    if (fstatat(dir_fd, name, &entry.stat, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || system_error(err, "look at", path);
    if (S_ISDIR(entry.stat.st_mode) && depth > 1) {
        AUTO_FD int inner = file_open(dir_fd, name, O_RDONLY | O_DIRECTORY, err);
        if (inner < 0)
            return err->kind == ERR_NOT_FOUND;
        if (!walk_folder(walk, inner, path, depth - 1, err))
            return false;
    }
    return walk->visit(walk->user, &entry, err);
}

static bool walk_folder(const struct walk *walk, int dir_fd, const char *prefix, int depth,
                        struct error *err) {
    struct dirent **names = NULL;
    int count = scandirat(dir_fd, ".", &names, is_child, alphasort);
    bool ok = count >= 0 || system_error(err, "list", *prefix ? prefix : "the folder");
    for (int i = 0; i < count; i++) {
        ok = ok && walk_entry(walk, dir_fd, prefix, names[i]->d_name, depth, err);
        free(names[i]);
    }
    free(names);
    return ok;
}

bool file_walk(int dir_fd, int depth,
               bool (*visit)(void *user, const struct file_entry *entry, struct error *err),
               void *user, struct error *err) {
    return walk_folder(&(struct walk){visit, user}, dir_fd, "", depth, err);
}

static bool remove_entry(void *user, const struct file_entry *entry, struct error *err) {
    (void)user;
    int flags = S_ISDIR(entry->stat.st_mode) ? AT_REMOVEDIR : 0;
    return unlinkat(entry->dir_fd, entry->name, flags) == 0 || errno == ENOENT ||
           system_error(err, "remove", entry->path);
}

bool file_remove_tree(int dir_fd, const char *name, struct error *err) {
    return walk_entry(&(struct walk){remove_entry, NULL}, dir_fd, "", name, FILE_MAX_DEPTH, err);
}
