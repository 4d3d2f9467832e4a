/* A record of a fixed size together with descriptors, over a Unix socket. */
#pragma once
#include "base/error.h"

#include <stddef.h>

#define FD_MESSAGE_MAX_FDS 12

struct fd_message {
    void *record;
    size_t size;
    int fds[FD_MESSAGE_MAX_FDS];
    size_t fd_count;
};

/* Borrows the descriptors. Never blocks: a full socket is a failure. */
bool fd_message_send(int socket_fd, const struct fd_message *message, struct error *err);
/* Blocks until `record` is filled. The caller owns the descriptors, which close on exec. */
bool fd_message_receive(int socket_fd, struct fd_message *message, struct error *err);
