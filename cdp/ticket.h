/* A ticket stands for a client's command that is still owed its reply. It outlives the client, so
 * whoever holds one can settle it at any time. Thread: the event loop. */
#pragma once
#include "cdp/pipe.h"

#include <sys/queue.h>

struct cdp_ticket;

/* Each of these three settles the ticket and frees it. */
/* Takes `result`, which may be NULL. */
void cdp_ticket_reply(struct cdp_ticket *ticket, json_t *result, const struct error *failure);
/* Sends the ticket's method to the browser, whose reply the client then gets. */
void cdp_ticket_send(struct cdp_ticket *ticket, const char *session, struct span params);
/* Passes on the `result` or `error` of a reply as it is written. */
void cdp_ticket_forward(struct cdp_ticket *ticket, const struct cdp_message *reply);

/* The rest is for the relay. */

/* The open tickets of one client. */
struct cdp_tickets {
    struct cdp_pipe *pipe;
    void (*on_reply)(void *owner, const char *method, struct cdp_message *reply);
    void *owner;
    LIST_HEAD(, cdp_ticket) list;
    size_t count;
};

struct cdp_ticket *cdp_ticket_new(struct cdp_tickets *tickets, const struct cdp_message *command);
void *cdp_ticket_owner(const struct cdp_ticket *ticket); /* NULL once the client has gone */
void *cdp_ticket_close(struct cdp_ticket *ticket); /* frees it unanswered, and returns its owner */
cdp_reply_fn cdp_ticket_on_reply; /* cdp_ticket_forward for a `user` that is a ticket */
void cdp_tickets_orphan(struct cdp_tickets *tickets); /* their replies will be dropped */
