#include "orchestrator/server/sessions/recovery.h"

#include "base/logging.h"
#include "orchestrator/data/reindex.h"
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/sessions/sessions.h"

/* The policy is known for sure only if none has been applied since the session began. */
static json_t *policy_at_start(const struct server *server, const json_t *record) {
    const char *identity = json_text_or(record, "identity", "");
    const char *applied = json_text_or(json_object_get(server->applied, identity), "time", "");
    json_t *policy = strcmp(applied, json_text_or(record, "createdAt", "")) <= 0
                         ? identities_policy(server, identity)
                         : NULL;
    return policy ?: json_pack("{ss sb}", "name", identity, "lost", true);
}

static void take_up(void *user, json_t *rows, const struct error *failure) {
    struct server *server = user;
    size_t index;
    json_t *row;
    if (failure)
        log_error("%s", failure->message);
    json_array_foreach (rows, index, row) {
        const char *id = json_text_or(row, "id", "");
        json_t *record = json_at(row, "record"), *policy = json_at(row, "policy");
        if (sessions_find(server->sessions, id))
            continue;
        sessions_take_up(server->sessions, row,
                         json_is_object(policy) ? json_incref(policy)
                                                : policy_at_start(server, record));
    }
}

#define UNSEALED                                                                                 \
    "SELECT id, record_json, policy_json, hold_json FROM sessions WHERE NOT sealed AND "         \
    "NOT EXISTS (SELECT 1 FROM archive WHERE id = sessions.id AND NOT own) AND erasure_json IS " \
    "NULL"

/* What is left once every folder that was used has a row: browsers of the pool. */
static bool clear_leftover(void *user, const struct file_entry *entry, struct error *err) {
    struct server *server = user;
    (void)err;
    if (S_ISDIR(entry->stat.st_mode) && !sessions_find(server->sessions, entry->name) &&
        !reindex_was_used(entry))
        hosts_remove_files(server, entry->name);
    return true;
}

bool recovery_start(struct server *server, struct error *err) {
    json_auto_t *rows = reindex_live(server->catalog, server->data.live_fd, err)
                            ? catalog_run_now(server->catalog, UNSEALED, NULL, err)
                            : NULL;
    take_up(server, rows, NULL);
    return rows && file_walk(server->data.live_fd, 1, clear_leftover, server, err);
}

void recovery_retry_seals(struct server *server) {
    catalog_run(server->catalog, UNSEALED, NULL, take_up, server);
}
