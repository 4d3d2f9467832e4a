#include "orchestrator/server/sessions/registry.h"

#include "base/memory.h"
#include "base/subscribers.h"
#include "orchestrator/server/access/link_token.h"
#include "orchestrator/wire/messages.h"

#define EMIT(registry, ...) SUBSCRIBERS_EMIT(&(registry)->subscribers, registry_events, __VA_ARGS__)

struct registry {
    LIST_HEAD(, active_session) sessions;
    struct subscribers subscribers;
};

struct registry *registry_new(void) {
    return memory_new(sizeof(struct registry));
}

void registry_subscribe(struct registry *registry, const struct registry_events *events,
                        void *user) {
    subscribers_add(&registry->subscribers, events, user);
}

struct active_session *registry_first(const struct registry *registry) {
    return LIST_FIRST(&registry->sessions);
}

struct active_session *registry_find(const struct registry *registry, const char *id) {
    REGISTRY_FOREACH(session, registry) {
        if (text_equals(session->id, id))
            return session;
    }
    return NULL;
}

static bool link_opens(const struct principal *link, const struct active_session *session) {
    const json_t *listed = active_session_find_link(session, link->name + strlen(LINK_NAME_START));
    return text_equals(link->session, session->id) && listed && !json_at(listed, "endedAt");
}

struct active_session *registry_find_running(const struct registry *registry,
                                             const struct principal *principal, const char *id) {
    struct active_session *session = registry_find(registry, id);
    if (!session || session->state != SESSION_RUNNING)
        return NULL;
    if (principal->role & LINKS)
        return link_opens(principal, session) ? session : NULL;
    return principal_may_see(principal, session->key, session->identity) ? session : NULL;
}

static bool takes_a_place(const struct active_session *session) {
    return session->state == SESSION_STARTING || session->state == SESSION_RUNNING;
}

size_t registry_count(const struct registry *registry) {
    size_t count = 0;
    REGISTRY_FOREACH(session, registry) {
        count += takes_a_place(session);
    }
    return count;
}

size_t registry_count_of_key(const struct registry *registry, const char *key) {
    size_t count = 0;
    REGISTRY_FOREACH(session, registry) {
        count += takes_a_place(session) && text_equals(session->key, key);
    }
    return count;
}

size_t registry_count_of_identity(const struct registry *registry, const char *identity) {
    size_t count = 0;
    REGISTRY_FOREACH(session, registry) {
        count += takes_a_place(session) && text_equals(session->identity, identity);
    }
    return count;
}

void registry_end(struct registry *registry, struct active_session *session, const char *reason,
                  const char *message, const char *key) {
    registry_mark_ending(registry, session);
    active_session_tell(session, json_pack("{ss ss so* ss*}", "type", MESSAGE_END, "reason", reason,
                                           "message", json_clean(message), "key", key));
}

void registry_end_identity(struct registry *registry, const char *identity, const char *reason,
                           const char *key) {
    REGISTRY_FOREACH(session, registry) {
        if (text_equals(session->identity, identity))
            registry_end(registry, session, reason, NULL, key);
    }
}

void registry_add(struct registry *registry, struct active_session *session) {
    active_session_ref(session);
    LIST_INSERT_HEAD(&registry->sessions, session, link);
}

/* A session that was ended while its host was starting it stays ending. */
void registry_mark_started(struct registry *registry, struct active_session *session) {
    if (session->state == SESSION_STARTING)
        session->state = SESSION_RUNNING;
    active_session_report_start(session);
    EMIT(registry, on_started, session);
}

void registry_mark_ending(struct registry *registry, struct active_session *session) {
    if (!takes_a_place(session))
        return;
    session->state = SESSION_ENDING;
    EMIT(registry, on_ending, session);
}

void registry_mark_ended(struct registry *registry, struct active_session *session) {
    session->has_failed = text_equals(json_text_at(session->record, "status"), "ERROR");
    TEXT_SET(session->end_reason, json_text_at(session->record, "endReason"));
    EMIT(registry, on_ended, session);
}

void registry_remove(struct registry *registry, struct active_session *session) {
    LIST_REMOVE(session, link);
    active_session_report_finish(session);
    EMIT(registry, on_removed, session);
    active_session_unref(session);
}

void registry_report_usage(struct registry *registry, struct active_session *session,
                           json_t *usage) {
    json_auto_t *before = session->usage;
    session->usage = json_incref(usage);
    EMIT(registry, on_usage, before, usage);
}

void registry_report_event(struct registry *registry, struct active_session *session,
                           const json_t *message) {
    EMIT(registry, on_event, session, message);
}
