/* WebSockets on libwebsockets, which gets a socket only once its upgrade has been approved: its own
 * HTTP server can be hung by one pipelined request. Thread: the event loop. */
#pragma once
#include "base/bytes.h"
#include "base/os/loop.h"
#include "orchestrator/http/http.h"

enum websocket_close {
    WEBSOCKET_NORMAL = 1000,
    WEBSOCKET_POLICY = 1008,
    WEBSOCKET_ERROR = 1011,
    WEBSOCKET_BUSY = 1013
};

struct websockets;
struct websocket;

struct websocket_events {
    void (*on_data)(void *user, struct span piece, bool last);
    void (*on_drain)(void *user);
    /* Once, last, unless websocket_close came first. `clean`: the peer sent a close frame. */
    void (*on_closed)(void *user, bool clean);
    bool binary; /* the kind of messages to send */
};

/* `dials` loads the system's certificate authorities, which only websocket_dial needs. */
struct websockets *websockets_new(uv_loop_t *loop, bool dials, struct error *err);

bool websocket_check_request(const struct request *request, struct error *err);
/* Answers a request that has passed that check, also on failure, which returns NULL. */
struct websocket *websocket_accept(struct websockets *all, struct request *request,
                                   const struct websocket_events *events, void *user);
/* As a client. `url` is http or https, and `authorization` that header's value, or NULL. Messages
 * can be sent at once. NULL on failure; a later one leads to on_closed. */
struct websocket *websocket_dial(struct websockets *all, const char *url, const char *authorization,
                                 const struct websocket_events *events, void *user,
                                 struct error *err);
/* During on_closed: the peer's reason, or why the connection could not be made. */
const char *websocket_why(const struct websocket *socket);
int websocket_code(const struct websocket *socket); /* then too: the peer's code, or 0 */

/* Queues a piece of a message. */
void websocket_send(struct websocket *socket, struct span piece, bool last);
size_t websocket_queued(const struct websocket *socket);
void websocket_hold(struct websocket *socket, bool held);    /* of writing */
void websocket_pause(struct websocket *socket, bool paused); /* of reading, for a minute at most */
/* Sends what is queued, then a close frame. Forget the socket: no event fires afterwards. */
void websocket_close(struct websocket *socket, int code, const char *reason);
void websocket_drop(struct websocket *socket); /* the same, without a close frame */
