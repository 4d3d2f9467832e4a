/* The server's end of the control channel to one session host; wire/messages.h has the messages.
 * Thread: the event loop. */
#pragma once
#include "base/crypto.h"
#include "base/os/channel.h"

#define SESSION_ID_SIZE 48

struct host_link_events {
    void (*on_message)(void *user, const char *type, json_t *message);
    void (*on_gone)(void *user);
};

struct host_link {
    char id[SESSION_ID_SIZE]; /* of its session, which a host gets when it starts */
    int live_fd;              /* the folder that holds its socket */
    struct digest stamp;      /* programs_stamp at its start */
    struct channel *channel;  /* NULL once the host has gone */
    const struct host_link_events *events;
    void *user;
};

/* Makes the socket on which the host `id` will listen. Returns -1 on failure. */
int host_link_listen(int live_fd, const char *id, struct error *err);
void host_link_remove_socket(int live_fd, const char *id);

/* If no host listens, the link has no channel. Call host_link_hand_to before the loop runs on. */
struct host_link *host_link_open(uv_loop_t *loop, int live_fd, const char *id);
void host_link_hand_to(struct host_link *link, const struct host_link_events *events, void *user);
void host_link_send(struct host_link *link, json_t *message); /* takes it; accepts no link */
/* Another connection to the host, or -1. */
int host_link_connect(const struct host_link *link, struct error *err);
void host_link_free(struct host_link *link);
