/* Sessions from admission to seal. One that is not sealed yet is `live`, and in memory; after that
 * it is a row in the catalog. Thread: the event loop. */
#pragma once
#include "orchestrator/server/sessions/hosts.h"

#include <sys/queue.h>

enum live_event {
    LIVE_STARTED,
    LIVE_ANSWERED, /* see live_ask */
    LIVE_FINISHED, /* sealed, or failed to seal; the session is freed afterwards */
};

struct live {
    LIST_ENTRY(live) link;
    struct sessions *sessions;
    struct host_link *host;
    json_t *record;    /* as the API shows it, but for connectUrl */
    json_t *policy;    /* as it was at the start */
    json_t *custody;   /* {hold}, which is shown with the record and is no part of the evidence */
    json_t *terms;     /* the "begin" note, until it is sent */
    json_t *ending;    /* for the log, if the host writes no end of its own */
    json_t *attention; /* the host's latest {holder, handoff, approvals} */
    json_t *counted;   /* the usage that is in the metrics */
    json_t *renewal;   /* renewals.h keeps its state here */
    json_t *saves;     /* and saves.h its list */
    int viewers;
    int jobs; /* on its profile; they point to it, so its end waits for them */
    void (*after_jobs)(struct live *live);
    const json_t *answer;   /* during a LIVE_ANSWERED callback; NULL at any other */
    const char *end_reason; /* if the server asked for the end */
    int64_t last_ask;
    bool closing, profile_stored;
    bool taken_up;        /* from an earlier server, or after a seal that failed */
    bool profile_unsaved; /* its host held the lease, and went before it had saved everything */
    LIST_HEAD(, waiter) waiters;
};

struct waiter;
/* Fires once: at `event`, or when the session finishes first. Never from inside this call. */
struct waiter *live_wait(struct live *live, enum live_event event,
                         void (*on_event)(void *user, struct live *live), void *user);
/* Sends the host `note`, which it takes, and waits for its answer in the same way. */
void live_ask(struct live *live, json_t *note, void (*on_event)(void *user, struct live *live),
              void *user);
/* In that callback: fails if the host refused, or ended without an answer. */
bool live_check_answer(const struct live *live, struct error *err);
void live_cancel_wait(struct waiter *waiter);                 /* accepts NULL */
void live_announce(struct live *live, enum live_event event); /* to those that wait for it */

void live_job_done(struct live *live);     /* one of live->jobs; may free it later, never at once */
void live_store_record(struct live *live); /* in the catalog, for a server that takes it up */
bool live_is_running(const struct live *live);
void live_end(struct live *live, const char *reason, const char *message, const char *key);

struct sessions *sessions_new(struct server *server);
/* Rejoins the host of an unsealed `row`, or seals the session if that has gone. Takes `policy`. */
void sessions_take_up(struct sessions *sessions, const json_t *row, json_t *policy);

/* `terms` is from admission_decide, and the profile's lease must be free if they ask for it. */
struct live *sessions_create(struct sessions *sessions, json_t *terms, struct error *err);
struct live *sessions_next(const struct sessions *sessions,
                           const struct live *live); /* NULL: the first */
struct live *sessions_find(const struct sessions *sessions, const char *id);
/* Counts those whose record has this text in `field`; all of them if `field` is NULL. */
size_t sessions_count(const struct sessions *sessions, const char *field, const char *value);
void sessions_end_matching(struct sessions *sessions, const char *field, const char *value,
                           const char *reason, const char *key);
void sessions_tell_all(struct sessions *sessions, json_t *note); /* takes `note` */
/* Ends them all, and calls `on_drained` once they are sealed and the pool is empty. */
void sessions_drain(struct sessions *sessions, void (*on_drained)(void *user), void *user);
