/* The other nodes, as this one sees them. A server that stands alone is a cluster of one, in which
 * no other node runs anything. Thread: the event loop. */
#pragma once
#include "base/crypto.h"
#include "base/os/callback.h"
#include "base/subscribers.h"

#define CLUSTER_NOT_A_NODE "this route is for the other nodes of a fleet; use GET /v1/sessions"

/* A request for a session that another node may be running. */
struct cluster_request {
    const char *session; /* its id, or a token that begins with the id */
    const char *asker;   /* whose share of the limit the request takes */
    bool is_stored_too;  /* any node can answer it, once the session is in storage */
    bool is_agent;       /* a CDP socket, whose loss would end the session */
    bool changes;        /* it may change what the other node runs */
};

/* How a connection that could not be forwarded returns. Both take `fd`. */
struct cluster_return {
    /* Serve it here, as if `begun` had just come on it. */
    void (*on_serve)(void *user, int fd, struct span begun);
    void (*on_refuse)(void *user, int fd, const struct error *err);
    void *user;
};

struct cluster_gauge {
    const char *name, *help;
    const char *label, *label_value; /* or NULL; rows of one name follow one another */
    double value;
};

struct cluster_events {
    void (*on_forward_ended)(void *user); /* count_forwarded may have fallen */
};

struct cluster {
    const struct cluster_ops *ops;
    const char *node; /* this server's name */
    /* Where a client should try again while this server stops, as the end of a sentence. */
    const char *retry_advice;
    bool shows_node;                /* the API says of each session which node it ran on */
    struct subscribers subscribers; /* of cluster_events */
};

struct cluster_ops {
    /* The three calls after these answer from what the other nodes last said. `is_fresh` tells
     * whether that is recent enough, and `refresh` fires once it is. It never fails. */
    bool (*is_fresh)(struct cluster *cluster);
    void (*refresh)(struct cluster *cluster, done_fn *on_fresh, void *user);
    size_t (*count_sessions)(const struct cluster *cluster, const char *identity); /* elsewhere */
    bool (*has_room)(const struct cluster *cluster);     /* on any other node */
    json_t *(*list_live)(const struct cluster *cluster); /* a new array of {record, attention} */
    /* Whether the node of that session is another one, and is answering. */
    bool (*hears_from)(const struct cluster *cluster, const char *session);
    /* A new object that maps each node's name to {name, address, version, state, silentSeconds},
     * and for another node that answers also {hasRoom, sessions}. */
    json_t *(*list_nodes)(const struct cluster *cluster);

    /* Answers another node's status call. `live` is this node's {hasRoom, sessions}. */
    json_t *(*answer_status)(struct cluster *cluster, const char *call, json_t *(*live)(void *user),
                             void *user, struct error *err);

    /* False, with the cause, if `session` is another node's. A request that needs that node and
     * is being served here did not reach it. */
    bool (*check_ours)(const struct cluster *cluster, const char *session, struct error *err);
    bool (*should_forward)(const struct cluster *cluster, const char *session);
    /* These two are only for a session that should_forward. */
    bool (*check_room_to_forward)(const struct cluster *cluster, const char *asker,
                                  struct error *err);
    /* Takes the client's socket, on which `begun` has come. */
    void (*forward)(struct cluster *cluster, const struct cluster_request *request, int fd,
                    struct span begun, const struct cluster_return *back);

    /* Tells the others that this node takes no new sessions. */
    void (*begin_draining)(struct cluster *cluster);
    /* The forwarded requests that this node should not leave in the middle of. */
    size_t (*count_forwarded)(const struct cluster *cluster);
    /* Once every session is sealed: finishes what storage owes, for a limited time, and leaves. */
    void (*leave)(struct cluster *cluster, done_fn *on_left, void *user);

    void (*list_gauges)(const struct cluster *cluster,
                        void (*add)(void *user, const struct cluster_gauge *gauge), void *user);
};
