/* One client's connection over the bridge. Before a command that names local files goes on, they
 * are staged; before a download is reported complete, it is fetched into the folder that the client
 * set. Paths come from the client's commands alone. A client of another user gets no such help. */
#pragma once
#include "orchestrator/http/websocket.h"

/* The session to which all connections of a bridge lead. */
struct bridge_remote {
    uv_loop_t *loop;
    struct websockets *websockets;
    const char *url; /* the server's */
    const char *session;
    size_t transfers; /* files that are on their way, over all connections */
};

/* Answers the request, unless it fails. */
bool bridge_connection_open(struct bridge_remote *remote, struct request *request,
                            struct error *err);
