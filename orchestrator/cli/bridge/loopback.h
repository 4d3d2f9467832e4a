/* A port on this machine that stands for a session, and who is at its other end. */
#pragma once
#include "base/error.h"

/* Returns the listening socket, or -1. A *port of 0 takes a free one, and is set to it. */
int loopback_listen(int *port, struct error *err);
bool loopback_peer_is_us(int fd, bool or_root);
