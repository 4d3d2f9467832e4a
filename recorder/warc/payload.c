#include "recorder/warc/payload.h"

#include "base/memory.h"
#include "base/os/file.h"

#include <sys/param.h>

#define IN_MEMORY (4 * MIB)
#define OVERFLOW_FILE "payload.tmp"

void payload_init(struct payload *payload, int dir_fd) {
    *payload = (struct payload){dir_fd, -1, .start.limit = IN_MEMORY};
    sha256_init(&payload->hash);
}

void payload_clear(struct payload *payload) {
    bytes_clear(&payload->start);
    drop_fd(&payload->fd);
}

bool payload_add(struct payload *payload, struct span piece, struct error *err) {
    if (!piece.len)
        return true;
    size_t fitting = MIN(piece.len, IN_MEMORY - payload->start.len);
    crypto_digest_add(&payload->hash, piece);
    payload->size += (int64_t)piece.len;
    if (!bytes_append(&payload->start, piece.data, fitting, err))
        return false;
    if (fitting == piece.len)
        return true;
    if (payload->fd < 0) {
        payload->fd = file_open(payload->dir_fd, OVERFLOW_FILE, O_RDWR | O_CREAT | O_TRUNC, err);
        unlinkat(payload->dir_fd, OVERFLOW_FILE, 0);
    }
    return payload->fd >= 0 && file_write_all(payload->fd, span_from(piece, fitting), err);
}

struct digest payload_digest(const struct payload *payload) {
    struct sha256_ctx copy = payload->hash;
    return crypto_digest_finish(&copy);
}

bool payload_pour(const struct payload *payload,
                  bool (*sink)(void *user, struct span piece, struct error *err), void *user,
                  struct error *err) {
    if (!sink(user, bytes_span(&payload->start), err))
        return false;
    if (payload->fd < 0)
        return true;
    lseek(payload->fd, 0, SEEK_SET);
    return file_pour(payload->fd, sink, user, err);
}
