/* A record's payload, gathered before it is written, because the record begins with its length and
 * hash. A large one goes to a file instead of memory. Blocks. */
#pragma once
#include "base/crypto.h"

struct payload {
    int dir_fd, fd;
    struct bytes start; /* the first megabytes; the file has the rest */
    int64_t size;
    struct sha256_ctx hash;
};

void payload_init(struct payload *payload, int dir_fd); /* borrows the folder for its file */
void payload_clear(struct payload *payload);
#define AUTO_PAYLOAD __attribute__((cleanup(payload_clear)))

bool payload_add(struct payload *payload, struct span piece, struct error *err);
struct digest payload_digest(const struct payload *payload);
bool payload_pour(const struct payload *payload,
                  bool (*sink)(void *user, struct span piece, struct error *err), void *user,
                  struct error *err);
