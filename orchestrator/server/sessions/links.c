#include "orchestrator/server/sessions/links.h"

#include "base/clock.h"
#include "base/memory.h"
#include "orchestrator/server/access/link_token.h"
#include "orchestrator/wire/messages.h"

#define MAX_LINKS 100
#define DEFAULT_SECONDS 900
#define ID_DIGITS 12

struct links {
    struct registry *registry;
    struct session_store *store;
    struct audit_log *audit;
    struct timer *expiry;
};

static void store_record(const struct links *links, const struct active_session *session) {
    struct session_update update = {SESSION_CHANGED, session->record, session->policy->document,
                                    NULL};
    links->store->ops->update(links->store, &update, NULL, NULL);
}

static void end_link(const struct links *links, struct active_session *session, json_t *link) {
    if (json_at(link, "endedAt") || session->state != SESSION_RUNNING)
        return;
    json_put(link, "endedAt", json_string(clock_format(clock_wall_ms()).text));
    store_record(links, session);
    active_session_tell(session,
                        json_pack("{ss so}", "type", MESSAGE_KEY_REVOKED, "key",
                                  json_sprintf(LINK_NAME_START "%s", json_text_at(link, "id"))));
}

/* Ends the links whose time has come, and waits for the next. */
static void expire(void *user) {
    struct links *links = user;
    int64_t wait_ms = INT64_MAX;
    REGISTRY_FOREACH(session, links->registry) {
        size_t index;
        json_t *link;
        json_array_foreach (json_at(session->record, "links"), index, link) {
            int64_t left_ms = clock_parse(json_text_or(link, "expiresAt", "")) - clock_wall_ms();
            if (left_ms <= 0)
                end_link(links, session, link);
            else if (left_ms < wait_ms)
                wait_ms = left_ms;
        }
    }
    if (wait_ms < INT64_MAX)
        timer_start(links->expiry, wait_ms);
}

static void on_key_revoked(void *user, const char *name, const char *by) {
    (void)by;
    const struct links *links = user;
    REGISTRY_FOREACH(session, links->registry) {
        size_t index;
        json_t *link;
        json_array_foreach (json_at(session->record, "links"), index, link)
            if (text_equals(json_text_at(link, "key"), name))
                end_link(links, session, link);
    }
}

/* An agent that has only tools would get raw input through a link, and frames without covers. */
static bool may_give_control(const struct principal *asker, const struct active_session *session) {
    return asker->role & OPERATORS || session->policy->cdp.allow;
}

static const json_t *add_link(struct links *links, const struct principal *asker,
                              struct active_session *session, bool has_control, int64_t until_ms,
                              struct error *err) {
    int64_t last_ms = clock_parse(json_text_or(session->record, "expiresAt", ""));
    struct timestamp until = clock_format(until_ms < last_ms ? until_ms : last_ms);
    char id[ID_DIGITS + 1];
    crypto_random_hex(id, ID_DIGITS);
    if (json_array_size(json_at(session->record, "links")) == MAX_LINKS) {
        error_set(err, ERR_CONFLICT, "the session has had %d links; use a new session", MAX_LINKS);
        return NULL;
    }
    if (!audit_write(links->audit, asker->name, "link.create",
                     json_pack("{ss ss ss ss}", "session", session->id, "link", id, "access",
                               has_control ? "control" : "view", "expiresAt", until.text),
                     err))
        return NULL;
    json_t *link =
        json_pack("{ss sb ss ss ss}", "id", id, "control", has_control, "key", asker->name,
                  "createdAt", clock_format(clock_wall_ms()).text, "expiresAt", until.text);
    json_object_update_missing_new(session->record, json_pack("{s[]}", "links"));
    json_array_append_new(json_at(session->record, "links"), link);
    store_record(links, session);
    timer_start(links->expiry, 0);
    return link;
}

const json_t *links_create(struct links *links, const struct principal *asker,
                           struct active_session *session, json_t *options, struct error *err) {
    static const struct schema fields[] = {
        {.key = "control", .type = SCHEMA_BOOLEAN},
        {.key = "expiresIn", .type = SCHEMA_INTEGER, .min = 1, .max = POLICY_MAX_SECONDS},
        {0},
    };
    if (!principal_check(asker, DRIVERS, NULL, err) ||
        !schema_check(&(struct schema){.type = SCHEMA_OBJECT, .fields = fields}, options, err))
        return NULL;
    bool has_control = json_bool_or(options, "control", false);
    if (has_control && !may_give_control(asker, session)) {
        error_set(err, ERR_DENIED,
                  "cdp.allow is false for this identity, so only an operator can make a link with "
                  "control");
        return NULL;
    }
    return add_link(links, asker, session, has_control,
                    clock_wall_ms() + 1000 * json_int_or(options, "expiresIn", DEFAULT_SECONDS),
                    err);
}

const json_t *links_provide(struct links *links, const struct principal *asker,
                            struct active_session *session, struct error *err) {
    bool has_control = may_give_control(asker, session);
    size_t index;
    json_t *link;
    if (!principal_check(asker, DRIVERS, NULL, err))
        return NULL;
    json_array_foreach (json_at(session->record, "links"), index, link) {
        bool is_alike = text_equals(json_text_at(link, "key"), asker->name) &&
                        json_bool_or(link, "control", false) == has_control;
        bool lasts = !json_at(link, "endedAt") &&
                     json_equal(json_at(link, "expiresAt"), json_at(session->record, "expiresAt"));
        if (is_alike && lasts)
            return link;
    }
    return add_link(links, asker, session, has_control, INT64_MAX, err);
}

/* As with a key, the link ends even if that cannot be logged. */
const json_t *links_revoke(struct links *links, const struct principal *asker,
                           struct active_session *session, const char *id, struct error *err) {
    json_t *link = active_session_find_link(session, id);
    if (!principal_check(asker, DRIVERS, NULL, err))
        return NULL;
    if (!link) {
        error_set(err, ERR_NOT_FOUND, "the session has no such link; its record lists them");
        return NULL;
    }
    end_link(links, session, link);
    json_t *fields = json_pack("{ss ss}", "session", session->id, "link", id);
    return audit_write(links->audit, asker->name, "link.revoke", fields, err) ? link : NULL;
}

struct links *links_new(uv_loop_t *loop, struct registry *registry, struct keys *keys,
                        struct session_store *store, struct audit_log *audit) {
    static const struct key_events events = {.on_revoked = on_key_revoked};
    struct links *links = memory_new(sizeof *links);
    *links = (struct links){registry, store, audit, timer_new(loop, expire, links)};
    timer_unref(links->expiry);
    timer_start(links->expiry,
                0); /* by then, the sessions that outlived the last server are back */
    keys_subscribe(keys, &events, links);
    return links;
}
