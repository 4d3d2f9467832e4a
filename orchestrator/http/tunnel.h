/* Joins a socket's bytes to a WebSocket's binary messages. Each side stops when the other is slow.
 * Thread: the event loop. */
#pragma once
#include "base/os/stream.h"
#include "orchestrator/http/websocket.h"

struct tunnel {
    struct stream *stream;
    struct websocket *socket; /* set it, with tunnel_socket_events and the tunnel as its user */
    size_t skip;              /* of the first bytes from the WebSocket */
    /* Fires once, when either side has ended, and that side's field is NULL. Call tunnel_close,
     * now or later. `why` is the WebSocket's. */
    void (*on_end)(struct tunnel *tunnel, const char *why);
};

const struct websocket_events *tunnel_socket_events(void);
void tunnel_start(struct tunnel *tunnel, uv_loop_t *loop, int fd); /* takes `fd` */
void tunnel_close(struct tunnel *tunnel, int code, const char *reason);
