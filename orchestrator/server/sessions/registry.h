/* The sessions of this server that are not finished, and the events of their lives.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/server/access/principal.h"
#include "orchestrator/server/sessions/active_session.h"

struct registry;

struct registry_events {
    session_fn *on_started;
    /* The host has reported its use of resources. `before` is the last report, or NULL. */
    void (*on_usage)(void *user, const json_t *before, const json_t *now);
    /* The host has logged something that webhooks report; `message` is its MESSAGE_EVENT. */
    void (*on_event)(void *user, struct active_session *session, const json_t *message);
    session_fn *on_ending;  /* it has begun to end, which frees its place */
    session_fn *on_ended;   /* its record has the outcome */
    session_fn *on_removed; /* storage has that record, and the session has left the registry */
};

struct registry *registry_new(void);
void registry_subscribe(struct registry *registry, const struct registry_events *events,
                        void *user);

/* The sessions that these return are borrowed until the loop runs on. */
struct active_session *registry_find(const struct registry *registry, const char *id);
/* NULL unless the session is running and `principal` may see it. */
struct active_session *registry_find_running(const struct registry *registry,
                                             const struct principal *principal, const char *id);
struct active_session *registry_first(const struct registry *registry); /* the newest */
#define REGISTRY_FOREACH(session, registry)                                       \
    for (struct active_session * (session) = registry_first(registry); (session); \
         (session) = LIST_NEXT(session, link))

/* These count the sessions that are starting or running. */
size_t registry_count(const struct registry *registry);
size_t registry_count_of_key(const struct registry *registry, const char *key);
size_t registry_count_of_identity(const struct registry *registry, const char *identity);

/* Tells the host to end the session. `message`, and `key`, the name of who asked, may be NULL. */
void registry_end(struct registry *registry, struct active_session *session, const char *reason,
                  const char *message, const char *key);
void registry_end_identity(struct registry *registry, const char *identity, const char *reason,
                           const char *key); /* each of its sessions */

/* The rest is for lifecycle.c and finishing.c. All but the first emit their event. */
void registry_add(struct registry *registry,
                  struct active_session *session); /* keeps a reference */
void registry_mark_started(struct registry *registry, struct active_session *session);
void registry_mark_ending(struct registry *registry, struct active_session *session);
void registry_mark_ended(struct registry *registry, struct active_session *session);
void registry_remove(struct registry *registry, struct active_session *session);
void registry_report_usage(struct registry *registry, struct active_session *session,
                           json_t *usage);
void registry_report_event(struct registry *registry, struct active_session *session,
                           const json_t *message);
