/* Lets many clients share one browser. Each client gets a browser session of its own, which it sees
 * as the root; it may name only sessions that descend from it, and gets only their events.
 * Detaching that session when the client leaves ends its auto-attach and interception. Thread: the
 * event loop. */
#pragma once
#include "cdp/pipe.h"
#include "cdp/rules.h"
#include "cdp/ticket.h"

#define CDP_MAX_WAITING 10000                /* unanswered commands of one client */
#define CDP_CHECKED_LIMIT ((size_t)32 << 20) /* parameters that have to be parsed */

struct cdp_relay;
struct cdp_client;

struct cdp_command {
    struct cdp_client *client;
    const struct cdp_message *message; /* as the client sent it */
    const char *session;               /* as the browser knows it */
    const char *target; /* the id of the target that it addresses; "" for the browser */
    json_t *params;     /* parsed, unless the rule is CDP_PASS */
};

struct cdp_relay_hooks {
    /* The session's own checks, after the rule's. May change `params`. */
    bool (*admit)(void *user, const struct cdp_command *command, struct error *err);
    /* Logs the command, with its refusal if any. Nothing is forwarded unless this returns true. */
    bool (*record)(void *user, const struct cdp_command *command, const struct error *refusal);
    /* Whether a command that the rule would forward goes to `answer` instead. */
    bool (*diverts)(void *user, const struct cdp_command *command);
    /* Runs a CDP_LOCAL or diverted command, and settles `ticket` once, now or later. */
    void (*answer)(void *user, const struct cdp_command *command, struct cdp_ticket *ticket);
    /* Makes a new browser context ready, and then replies with its {"browserContextId"}. */
    void (*prepare_context)(void *user, const char *context, struct cdp_ticket *ticket);
    /* A context is about to be disposed of. Calls `dispose(with)` once it may be, now or later. */
    void (*close_context)(void *user, const char *context, void (*dispose)(void *), void *with);
    /* Sees each event, and each reply to `method`, on its way to a client. May point the message's
     * spans into `scratch`. False drops an event. */
    bool (*filter)(void *user, const char *method, struct cdp_message *message,
                   struct bytes *scratch);
    /* Whether a client may have a session on the target that this TargetInfo describes. */
    bool (*may_attach)(void *user, struct span info);
};

struct cdp_client_events {
    /* Feed the client only after this has fired without a failure. */
    void (*on_ready)(void *user, const struct error *failure);
    /* One whole message. Must not free the client. */
    void (*on_message)(void *user, const struct span *parts, size_t count);
    /* For a client of one page, which has closed or been evicted. Must not free the client. */
    void (*on_page_gone)(void *user);
};

/* Keeps all three arguments. */
struct cdp_relay *cdp_relay_new(struct cdp_pipe *pipe, const struct cdp_relay_hooks *hooks,
                                void *user);
void cdp_relay_free(struct cdp_relay *relay); /* after its clients, once no command waits */
/* Give it every event of the pipe. False if the event is not a client's. */
bool cdp_relay_route(struct cdp_relay *relay, const struct cdp_message *event);

/* While the relay is held, commands wait in a backlog, unseen by the hooks, and no new target waits
 * for a client. The call that ends the hold runs those commands before it returns. */
void cdp_relay_hold(struct cdp_relay *relay, bool held);
/* Lets a new target run in the host's `session` on it. The target starts its scripts as soon as any
 * session lets it run, so the relay first waits for each client that is still setting it up. */
void cdp_relay_let_run(struct cdp_relay *relay, const char *target, const char *session);
/* Detaches every client from a target that has turned out to be one of the browser's own pages. */
void cdp_relay_evict(struct cdp_relay *relay, const char *target);

/* NULL if the browser has gone. Keeps `events` and `user`. With a `page`, the client sees the
 * session on that target as the root. */
struct cdp_client *cdp_client_new(struct cdp_relay *relay, const char *page,
                                  const struct cdp_client_events *events, void *user);
void cdp_client_feed(struct cdp_client *client, struct span piece, bool last);
/* Sends an event of Vitrine's own on one of the client's sessions. Borrows `params`. */
void cdp_client_notify(struct cdp_client *client, const char *session, const char *method,
                       const json_t *params);
void *cdp_client_user(const struct cdp_client *client);
/* After a clean close, the contexts that it made with disposeOnDetach go too. After a dropped
 * connection they stay, so that it finds its tabs again. */
void cdp_client_free(struct cdp_client *client, bool clean);
