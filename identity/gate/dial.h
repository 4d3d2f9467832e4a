/* Looks names up, and connects to addresses that have been checked already. Thread: the event loop.
 * Each callback fires once, never from inside the call; neither can be cancelled. */
#pragma once
#include "base/os/loop.h"
#include "identity/net/host.h"

#define DIAL_MAX_ADDRESSES 8

struct address_list {
    struct address items[DIAL_MAX_ADDRESSES];
    size_t count;
};

/* An empty list means that the name was not found. */
void dial_resolve(uv_loop_t *loop, const char *name,
                  void (*on_resolved)(void *user, const struct address_list *found), void *user);

/* Tries each address in turn. `on_dialled` takes `fd`; with -1, `cause` is an errno value. */
void dial_connect(uv_loop_t *loop, const struct address_list *addresses, int port,
                  void (*on_dialled)(void *user, int fd, int cause), void *user);

bool dial_is_this_machine(const struct address *address);
