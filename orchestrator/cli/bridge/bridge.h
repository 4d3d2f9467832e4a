/* The loopback address that `vitrine run` gives its command. It passes CDP on to the session, and
 * carries across the files that the client names (crossing.h). Thread: the event loop. */
#pragma once
#include "orchestrator/cli/client.h"
#include "orchestrator/http/websocket.h"

struct bridge {
    uv_loop_t *loop;
    const char *session, *token;
    struct client_server server;
    struct websockets *websockets;
    char *connect_url; /* the bridge's own */
    char *far_base;    /* what the server's own socket URLs start with */
    int port;
    size_t transfers; /* under way */
};

/* Keeps `session`. The bridge lasts as long as the process. */
bool bridge_start(struct bridge *bridge, uv_loop_t *loop, const json_t *session, struct error *err);
