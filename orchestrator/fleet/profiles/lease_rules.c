#include "orchestrator/fleet/profiles/lease_rules.h"

#include "base/text.h"
#include "orchestrator/fleet/profiles/profile_head.h"
#include "profiles/context.h"

#define FIRST_PAUSE_MS 25
#define LAST_PAUSE_MS 1000

bool lease_is_worth_waiting(const json_t *foreign, struct profile_access access,
                            int64_t waited_ms) {
    bool is_export = access.pins && !access.writes;
    if (!foreign || is_export)
        return false;
    if (!json_at(foreign, "session"))
        return waited_ms < (access.writes ? LEASE_NAMELESS_LIMIT_MS : LEASE_READER_GRACE_MS);
    if (json_bool_or(foreign, "closing", false))
        return waited_ms < PROFILE_CLOSING_LIMIT_MS;
    return waited_ms < (access.writes ? LEASE_WRITER_GRACE_MS : LEASE_READER_GRACE_MS);
}

int64_t lease_pause_ms(int64_t waited_ms) {
    int64_t pause_ms = FIRST_PAUSE_MS + waited_ms / 8;
    return pause_ms < LAST_PAUSE_MS ? pause_ms : LAST_PAUSE_MS;
}

static bool refuse(const struct profile_folder *folder, const json_t *foreign, struct error *err) {
    if (!json_at(foreign, "session"))
        return error_set(err, ERR_CONFLICT,
                         "the node %s is changing the profile %s/%s, or starting a session that "
                         "writes it; try again, or read a copy with persist: false",
                         json_text_or(foreign, "node", ""), folder->identity, folder->context);
    struct profile_writer writer;
    TEXT_SET(writer.session, json_text_or(foreign, "session", ""));
    TEXT_SET(writer.key, json_text_or(foreign, "key", ""));
    return profile_refuse_held(folder, &writer, err);
}

bool lease_check_access(const struct profile_folder *folder, const json_t *head,
                        const json_t *foreign, struct profile_access access, struct error *err) {
    if (foreign && access.writes)
        return refuse(folder, foreign, err);
    if (context_is_generated(folder->context) && !head_has_context(head))
        return context_not_found(folder, err);
    if (access.version > 0 && !head_version(head, access.version))
        return profile_folder_lacks_version(folder, access.version, err);
    return true;
}
