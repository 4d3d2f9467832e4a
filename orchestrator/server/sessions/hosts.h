/* The server's handle on a session host (orchestrator/session/core/server_channel.h has the notes). A host gets
 * its session's id and folder when it starts, so it can wait in the pool with everything open. */
#pragma once
#include "base/crypto.h"
#include "base/os/channel.h"
#include "orchestrator/server/server.h"

#define SESSION_ID_SIZE 48

struct host_link {
    struct server *server;
    char id[SESSION_ID_SIZE];
    struct digest stamp;     /* programs_stamp at its start */
    struct channel *channel; /* NULL once the host has gone */
    const struct host_link_events *events;
    void *user;
};

struct host_link_events {
    void (*on_note)(void *user, const char *type, json_t *note);
    void (*on_gone)(void *user);
};

/* Set `events` and `user` before returning to the loop. */
struct host_link *hosts_start(struct server *server, const json_t *launch_settings,
                              struct error *err);
/* For a host of an earlier server. Its channel is NULL if it has gone. */
struct host_link *hosts_rejoin(struct server *server, const char *id);
void hosts_free(struct host_link *link);

/* Another connection to the host, or -1. */
int hosts_dial(const struct server *server, const char *id, struct error *err);
/* Removes the socket and folder of a host that never had a session. Blocks. */
void hosts_remove_files(const struct server *server, const char *id);
