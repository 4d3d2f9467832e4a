/* Joins a client's connection to a node's for one HTTP request, or for the WebSocket that it asks
 * for. Nothing that the client sends after that request is passed on. Each direction holds one read
 * at most, and then stops its source. Thread: the event loop. */
#pragma once
#include "base/os/stream.h"

#include <llhttp.h>

struct splice {
    struct stream *client, *node;
    llhttp_t parser; /* finds the request's end */
    bool request_is_sent, node_has_answered;
    /* Fires once, when either side has ended. Call splice_close. */
    void (*on_end)(struct splice *splice);
};

/* Takes both sockets. `begun` is what has come of the request so far. */
void splice_start(struct splice *splice, uv_loop_t *loop, int client, int node, struct span begun);
/* Returns the client's socket if the node has not said a byte and the client is there; else -1. */
int splice_close(struct splice *splice);
