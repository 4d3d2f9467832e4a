/* Private to the relay: relay.c carries commands and replies, and attachments.c keeps track of
 * which client owns which session, and so gets which events. */
#pragma once
#include "cdp/backlog.h"
#include "cdp/gather.h"
#include "cdp/relay.h"

#include <sys/queue.h>

struct cdp_ticket {
    LIST_ENTRY(cdp_ticket) link;
    struct cdp_relay *relay;
    struct cdp_client *client; /* NULL once it has gone */
    int64_t id;
    char session[CDP_ID_SIZE], method[CDP_METHOD_SIZE];
    bool dispose_context;
};

struct cdp_client {
    struct cdp_relay *relay;
    const struct cdp_client_events *events;
    void *user;
    char top[CDP_ID_SIZE];  /* its session on the browser */
    char root[CDP_ID_SIZE]; /* the session that it sees as the root: `top`, or that on `page` */
    char page[CDP_ID_SIZE]; /* the target, if it has asked for one alone */
    struct cdp_gather incoming;
    LIST_HEAD(, cdp_ticket) tickets;
    size_t waiting;
    json_t *contexts; /* their ids, as keys */
};

struct cdp_relay {
    struct cdp_pipe *pipe;
    const struct cdp_relay_hooks *hooks;
    void *user;
    LIST_HEAD(, attachment) attachments;
    bool held;
    struct cdp_backlog backlog;
};

/* A session that a client owns. */
struct attachment {
    LIST_ENTRY(attachment) link;
    struct cdp_client *client;
    char session[CDP_ID_SIZE], parent[CDP_ID_SIZE], target[CDP_ID_SIZE];
    bool awaited;               /* its target waits for the client's word to run */
    char follower[CDP_ID_SIZE]; /* the host's session, which gives its own word after that */
};

void relay_deliver(struct cdp_client *client, const char *method, struct cdp_message *message);
struct cdp_ticket *relay_ticket_new(struct cdp_client *client, const struct cdp_message *command);
/* Frees the ticket, and returns its client if that is still there. */
struct cdp_client *relay_ticket_close(struct cdp_ticket *ticket);
/* Answers `ticket`, which may be NULL. */
void relay_dispose_context(struct cdp_relay *relay, const char *context, struct cdp_ticket *ticket);

struct attachment *attachment_find(struct cdp_relay *relay, const char *session);
bool attachment_is_of(struct cdp_client *client, const char *session);
void attachment_note_run(struct cdp_relay *relay, const char *session);
void attachments_let_run(struct cdp_relay *relay); /* every target that waits for a client */
