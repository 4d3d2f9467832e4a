/* Files and folders. Every call blocks. */
#pragma once
#include "base/crypto.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>

#define FILE_MAX_DEPTH 16

/* For folders that a less trusted process writes: the path stays beneath `dir_fd`, no symlink is
 * followed, and the result is a regular file (or a folder, with O_DIRECTORY). -1 on failure, with
 * ERR_NOT_FOUND if nothing is there. New files get mode 0600. */
int file_open(int dir_fd, const char *path, int flags, struct error *err);
int file_make_folder(int dir_fd, const char *path, struct error *err); /* opens it; it may exist */
char *file_absolute_path(const char *path);               /* follows no link; the caller frees it */
bool file_make_path(const char *path, struct error *err); /* as mkdir -p, mode 0700 */

bool file_read_all(int fd, struct bytes *out, struct error *err);
bool file_read(int dir_fd, const char *path, struct bytes *out, struct error *err); /* file_open */
/* For a path that the user named: it may be a symlink or a pipe, and "-" is standard input. */
bool file_read_path(const char *path, struct bytes *out, struct error *err);

/* Passes the rest of `fd` to `sink`, piece by piece. */
bool file_pour(int fd, bool (*sink)(void *user, struct span piece, struct error *err), void *user,
               struct error *err);

bool file_digest(int fd, struct digest *out, struct error *err); /* from its offset on */

bool file_write_all(int fd, struct span data, struct error *err);
bool file_write(int dir_fd, const char *path, struct span data, struct error *err); /* file_open */
/* After a crash or a power cut, `name` holds the old content or the new, never a part. */
bool file_replace(int dir_fd, const char *name, struct span data, mode_t mode, struct error *err);
/* The same, but safe only against a crash: `fill` writes a draft, which is then renamed. */
bool file_replace_unsynced(int dir_fd, const char *name,
                           bool (*fill)(void *user, int fd, struct error *err), void *user,
                           struct error *err);
bool file_sync(int dir_fd, const char *path, int flags, struct error *err); /* file_open's flags */
bool file_link(int fd, int dir_fd, const char *name, struct error *err);    /* names an open file */

/* What an ordinary user can still write on the disk of `fd`: 0 if it is nearly out of inodes, and
 * INT64_MAX if it does not say. */
int64_t file_free_bytes(int fd);

struct file_entry {
    int dir_fd;       /* the folder that holds it */
    const char *name; /* in that folder */
    const char *path; /* from where the walk began */
    struct stat stat; /* of the entry itself, not of a symlink's target */
};

/* Visits the entries by name, down to `depth` levels; a folder comes after its content. */
bool file_walk(int dir_fd, int depth,
               bool (*visit)(void *user, const struct file_entry *entry, struct error *err),
               void *user, struct error *err);
bool file_remove_tree(int dir_fd, const char *name, struct error *err); /* it may be missing */
