/* A record of a fixed size together with descriptors, over a Unix socket. */
#pragma once
#include "base/error.h"

#include <stddef.h>

#define PARCEL_MAX_FDS 12

struct parcel {
    void *record;
    size_t size;
    int fds[PARCEL_MAX_FDS];
    size_t fd_count;
};

/* Borrows the descriptors. Never blocks: a full socket is a failure. */
bool parcel_send(int socket_fd, const struct parcel *parcel, struct error *err);
/* Blocks until `record` is filled. The caller owns the descriptors, which close on exec. */
bool parcel_receive(int socket_fd, struct parcel *parcel, struct error *err);
