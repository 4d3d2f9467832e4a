/* The loopback address that `vitrine run` gives its command. It passes CDP on to the session, and
 * carries across the files that the client names (bridge_connection.h). Thread: the event loop. */
#pragma once
#include "orchestrator/cli/bridge/bridge_connection.h"
#include "orchestrator/cli/client.h"

struct bridge {
    struct bridge_remote remote;
    const char *token;
    struct client_server server;
    char *connect_url; /* the bridge's own */
    char *far_base;    /* what the server's own socket URLs start with */
    int port;
};

/* Keeps `session`. The bridge lasts as long as the process. */
bool bridge_start(struct bridge *bridge, uv_loop_t *loop, const json_t *session, struct error *err);
