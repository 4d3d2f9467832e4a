/* A hashed copy of a file, which can be begun while the file still grows. It has no name until it
 * is finished, so a crash or a refusal leaves nothing behind. Blocks; one thread at a time. */
#pragma once
#include "base/crypto.h"

struct file_copy {
    int fd; /* -1 until it is begun */
    int64_t size;
    struct sha256_ctx hash;
};

#define FILE_COPY_NONE ((struct file_copy){.fd = -1})

bool file_copy_add(struct file_copy *copy, int folder, struct span piece, struct error *err);
/* Adds what `from` has beyond its offset, until the copy has `most` bytes. */
bool file_copy_extend(struct file_copy *copy, int folder, int from, int64_t most,
                      struct error *err);
/* Steps `from` over what the copy has. If it now starts otherwise, as when a download has begun
 * again, the copy is emptied and the offset stays at 0. */
void file_copy_resume(struct file_copy *copy, int from);
void file_copy_clear(struct file_copy *copy);
