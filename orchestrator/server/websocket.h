/* WebSockets on libwebsockets, which gets a socket only once its upgrade has been approved: its own
 * HTTP server can be hung by one pipelined request. Thread: the event loop. */
#pragma once
#include "base/bytes.h"
#include "base/loop.h"

struct websockets;
struct websocket;

struct websocket_events {
    void (*on_data)(void *user, struct span piece, bool last);
    void (*on_drain)(void *user);
    /* Once, last, unless websocket_close came first. `clean`: the peer sent a close frame. */
    void (*on_closed)(void *user, bool clean);
};

struct websockets *websockets_new(uv_loop_t *loop, struct error *err);

bool websocket_key_is_valid(const char *key); /* a Sec-WebSocket-Key */
/* Takes `fd`, whose request has been read already. NULL on failure. */
struct websocket *websocket_adopt(struct websockets *all, int fd, const char *key,
                                  const struct websocket_events *events, void *user);

/* Queues a piece of a text message. */
void websocket_send(struct websocket *socket, struct span piece, bool last);
size_t websocket_queued(const struct websocket *socket);
void websocket_hold(struct websocket *socket, bool held);    /* of writing */
void websocket_pause(struct websocket *socket, bool paused); /* of reading, for a minute at most */
/* Sends what is queued, then a close frame. Forget the socket: no event fires afterwards. */
void websocket_close(struct websocket *socket, int code, const char *reason);
