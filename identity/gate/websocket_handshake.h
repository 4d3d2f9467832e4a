/* Reads the HTTP head with which a browser opens a WebSocket. No I/O. */
#pragma once
#include "base/bytes.h"

/* Each member lies inside the head, or is absent. Of a repeated header, the first counts. */
struct websocket_handshake {
    struct span path;   /* without its query */
    struct span target; /* with it */
    struct span origin, key, host, protocol;
};

/* False unless `head` starts with a whole, well-formed head. `out` then has what came before the
 * fault. */
bool websocket_handshake_read(struct span head, struct websocket_handshake *out);
