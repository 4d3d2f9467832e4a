#include "orchestrator/session/files/file_copy.h"

#include "base/memory.h"
#include "base/os/file.h"

#define PIECE (64 * KIB)
#define WRITE_OUT_BYTES ((int64_t)16 << 20)

static size_t piece_of(int64_t left) {
    return left < (int64_t)PIECE ? (size_t)left : PIECE;
}

bool file_copy_add(struct file_copy *copy, int folder, struct span piece, struct error *err) {
    if (copy->fd < 0) {
        *copy = (struct file_copy){.fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)};
        sha256_init(&copy->hash);
    }
    if (copy->fd < 0)
        return error_set(err, ERR_SYSTEM, "cannot make a file in the session's folder: %m");
    crypto_digest_add(&copy->hash, piece);
    if (!file_write_all(copy->fd, piece, err)) {
        file_copy_clear(copy);
        return false;
    }
    /* Writing out as the copy grows leaves little for the sync at the end. */
    if ((copy->size + (int64_t)piece.len) / WRITE_OUT_BYTES > copy->size / WRITE_OUT_BYTES)
        sync_file_range(copy->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    copy->size += (int64_t)piece.len;
    return true;
}

bool file_copy_extend(struct file_copy *copy, int folder, int from, int64_t most,
                      struct error *err) {
    char piece[PIECE];
    for (ssize_t n = 1; n > 0 && copy->size < most;) {
        if ((n = read(from, piece, piece_of(most - copy->size))) < 0)
            return error_set(err, ERR_SYSTEM, "cannot read it: %m");
        if (!file_copy_add(copy, folder, (struct span){piece, (size_t)n}, err))
            return false;
    }
    return true;
}

void file_copy_resume(struct file_copy *copy, int from) {
    char ours[PIECE], theirs[PIECE];
    for (int64_t at = 0; at < copy->size; at += PIECE) {
        size_t len = piece_of(copy->size - at);
        if (pread(copy->fd, ours, len, at) != (ssize_t)len ||
            pread(from, theirs, len, at) != (ssize_t)len || memcmp(ours, theirs, len) != 0)
            file_copy_clear(copy);
    }
    lseek(from, copy->size, SEEK_SET);
}

void file_copy_clear(struct file_copy *copy) {
    drop_fd(&copy->fd);
    copy->size = 0;
}
