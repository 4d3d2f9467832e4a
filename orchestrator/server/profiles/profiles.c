#include "orchestrator/server/profiles/profiles.h"

#include "base/logging.h"
#include "base/memory.h"
#include "orchestrator/server/profiles/profiles_private.h"

struct removal {
    struct profiles *profiles;
    struct profile_use use;
};

static void on_removed(void *user, const struct error *failure) {
    AUTO_FREE struct removal *removal = user;
    if (failure)
        log_error("%s", failure->message);
    profile_table_remove(&removal->profiles->table, &removal->use);
    SUBSCRIBERS_EMIT(&removal->profiles->subscribers, profiles_events, on_profile_released);
}

/* The sessions of a new identity with that name wait for the removal, or they would get the logins
 * of the old one. */
static void on_identity_deleted(void *user, const char *name, const char *by) {
    (void)by;
    struct profiles *profiles = user;
    struct removal *removal = memory_new(sizeof *removal);
    *removal = (struct removal){
        profiles, {.folder = profile_store_folder(profiles->store, name, ""), .is_changing = true}};
    profile_table_delete_identity(&profiles->table, name);
    profile_table_add(&profiles->table, &removal->use);
    profiles->store->ops->erase_identity(profiles->store, name, on_removed, removal);
}

void profiles_subscribe(struct profiles *profiles, const struct profiles_events *events,
                        void *user) {
    subscribers_add(&profiles->subscribers, events, user);
}

struct profiles *profiles_new(uv_loop_t *loop, struct profile_store *store,
                              struct identities *identities, struct audit_log *audit, int live_fd) {
    static const struct identity_events events = {.on_deleted = on_identity_deleted};
    struct profiles *profiles = memory_new(sizeof *profiles);
    *profiles = (struct profiles){loop, store, identities, audit, .live_fd = live_fd};
    identities_subscribe(identities, &events, profiles);
    return profiles;
}
