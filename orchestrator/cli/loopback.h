/* A port on this machine that stands for a session. Such a port has no password, so it takes
 * connections from its own user alone. */
#pragma once
#include "base/error.h"

/* Returns the listening socket, or -1. A *port of 0 takes a free one, and is set to it. */
int loopback_listen(int *port, struct error *err);
bool loopback_peer_is_us(int fd); /* or root */
