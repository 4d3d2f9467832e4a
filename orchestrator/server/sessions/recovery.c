#include "orchestrator/server/sessions/recovery.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/file.h"
#include "orchestrator/wire/ending.h"

/* Without the stored copy, the policy is known for sure only if none has been applied since the
 * session began. */
static const struct policy *policy_at_start(const struct recovery_needs *needs, const json_t *row) {
    json_t *stored = json_object_get(row, "policy");
    if (json_is_object(stored))
        return policy_new(stored);
    const char *name = json_text_or(row, "record.identity", "");
    const char *created_at = json_text_or(row, "record.createdAt", "");
    const struct identity *identity = identities_find(needs->identities, name);
    if (identity && strcmp(identity->applied_at ?: "", created_at) <= 0)
        return policy_ref(identity->policy);
    json_auto_t *lost = json_pack("{ss sb}", "name", name, "lost", true);
    return policy_new(lost);
}

static void take_up(const struct recovery_needs *needs, const json_t *rows) {
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        if (registry_find(needs->registry, json_text_or(row, "id", "")))
            continue;
        lifecycle_take_up(needs->lifecycle, json_object_get(row, "record"),
                          policy_at_start(needs, row), json_object_get(row, "hold"));
        const struct identity *identity =
            identities_find(needs->identities, json_text_or(row, "record.identity", ""));
        if (identity_is_paused(identity)) /* while this server was down */
            registry_end_identity(needs->registry, identity->name, ENDING_IDENTITY_PAUSED,
                                  json_text_at(identity->pause, "key"));
    }
}

static void on_unsealed_listed(void *needs, json_t *rows, const struct error *failure) {
    if (failure)
        log_error("%s", failure->message);
    else
        take_up(needs, rows);
}

static void retry_seals(void *user) {
    struct recovery_needs *needs = user;
    session_store_list_unsealed(needs->store, on_unsealed_listed, needs);
}

static void on_orphan_found(void *user) {
    struct recovery_needs *needs = user;
    if (!capacity_is_closed(needs->capacity))
        retry_seals(needs);
}

/* Every folder that was used has a record by now, so the others are those of the pool's browsers.
 */
static bool clear_leftover(void *user, const struct file_entry *entry, struct error *err) {
    const struct recovery_needs *needs = user;
    (void)err;
    if (!S_ISDIR(entry->stat.st_mode) || registry_find(needs->registry, entry->name))
        return true;
    if (!session_store_was_used(needs->store, entry->name))
        hosts_remove_files(needs->hosts, entry->name);
    return true;
}

bool recovery_start(struct recovery_needs needs, struct error *err) {
    static const struct disk_events disk_events = {.on_room = retry_seals};
    static const struct session_store_events store_events = {.on_orphan_found = on_orphan_found};
    struct recovery_needs *kept = memory_new(sizeof *kept);
    *kept = needs;
    disk_subscribe(needs.disk, &disk_events, kept);
    session_store_subscribe(needs.store, &store_events, kept);
    json_auto_t *rows = session_store_recover(needs.store, err);
    if (!rows)
        return false;
    take_up(kept, rows);
    return file_walk(needs.data->live_fd, 1, clear_leftover, kept, err);
}
