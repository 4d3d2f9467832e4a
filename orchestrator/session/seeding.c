#include "orchestrator/session/seeding.h"

#include "base/memory.h"
#include "orchestrator/session/contexts.h"
#include "orchestrator/session/storage_tab.h"

struct seeding {
    struct session *session;
    json_t *origins;
    size_t next;
};

static const char *origin_at(const struct seeding *seeding, size_t index) {
    return json_text_or(json_array_get(seeding->origins, index), "origin", "");
}

static void seed_next(void *user, const json_t *result, const struct error *failure) {
    (void)result;
    struct seeding *seeding = user;
    struct session *session = seeding->session;
    const json_t *state = json_array_get(seeding->origins, seeding->next);
    if (state && !failure && session->state == SESSION_STARTING) {
        const char *origin = origin_at(seeding, seeding->next++);
        AUTO_FREE char *text = json_compact(state);
        contexts_note_stored(session->contexts, origin);
        storage_tab_run(session->storage_tab,
                        (struct storage_job){NULL, origin, "import",
                                             json_pack("{ss}", "entries", text), seed_next,
                                             seeding});
        return;
    }
    AUTO_FREE char *why =
        failure ? memory_format("the imported site data of %s could not be written: %s; import a "
                                "mended file, or use `vitrine profile rollback`",
                                origin_at(seeding, seeding->next - 1), failure->message)
                : NULL;
    json_decref(seeding->origins);
    free(seeding);
    if (why)
        session_end(session, "launchFailed", why, NULL);
    else
        session_step(session, SESSION_STARTING);
}

void seeding_start(struct session *session, json_t *origins) {
    if (!json_array_size(origins))
        return;
    struct seeding *seeding = memory_new(sizeof *seeding);
    *seeding = (struct seeding){.session = session, .origins = json_incref(origins)};
    session_await(session, SESSION_STARTING);
    seed_next(seeding, NULL, NULL);
}
