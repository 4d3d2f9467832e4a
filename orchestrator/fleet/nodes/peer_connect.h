/* Connections to other nodes. Any thread. */
#pragma once
#include "base/error.h"

/* Begins to connect to IP:PORT, and returns a non-blocking socket or -1. It fails after 75 s if
 * the other machine has vanished, or reads nothing. */
int peer_connect_begin(const char *address, struct error *err);
void peer_connect_keep_watch(int fd); /* has any TCP socket fail in that way */
