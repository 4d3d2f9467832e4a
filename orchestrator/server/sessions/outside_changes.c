#include "orchestrator/server/sessions/outside_changes.h"

#include "orchestrator/wire/ending.h"
#include "orchestrator/wire/messages.h"

static void on_disk_full(void *registry) {
    REGISTRY_FOREACH(session, registry) {
        if (session->state != SESSION_ENDING)
            registry_end(registry, session, ENDING_DISK_FULL, ENDING_DISK_FULL_MESSAGE, NULL);
    }
}

/* Every host is told, because the key may be watching or steering another key's session. */
static void on_key_revoked(void *registry, const char *name, const char *by) {
    REGISTRY_FOREACH(session, registry) {
        if (text_equals(session->key, name))
            registry_end(registry, session, "keyRevoked", NULL, by);
        active_session_tell(session,
                            json_pack("{ss ss}", "type", MESSAGE_KEY_REVOKED, "key", name));
    }
}

static void on_identity_deleted(void *registry, const char *name, const char *by) {
    registry_end_identity(registry, name, "identityDeleted", by);
}

static void on_identity_paused(void *registry, const char *name, const char *by) {
    registry_end_identity(registry, name, ENDING_IDENTITY_PAUSED, by);
}

static void on_holds_changed(void *registry, const char *id, json_t *holds) {
    struct active_session *session = registry_find(registry, id);
    if (session)
        active_session_set_hold(session, holds);
}

void outside_changes_follow(struct registry *registry, struct disk *disk, struct keys *keys,
                            struct identities *identities, struct session_store *store) {
    static const struct disk_events disk_events = {.on_full = on_disk_full};
    static const struct key_events key_events = {.on_revoked = on_key_revoked};
    static const struct identity_events identity_events = {.on_deleted = on_identity_deleted,
                                                           .on_paused = on_identity_paused};
    static const struct session_store_events store_events = {.on_holds_changed = on_holds_changed};
    disk_subscribe(disk, &disk_events, registry);
    keys_subscribe(keys, &key_events, registry);
    identities_subscribe(identities, &identity_events, registry);
    session_store_subscribe(store, &store_events, registry);
}
