#include "orchestrator/server/sessions/finishing.h"

#include "base/logging.h"
#include "base/memory.h"
#include "base/os/loop.h"
#include "orchestrator/server/sessions/session_record.h"

#include <malloc.h>

#define TRIM_DELAY_MS 1000

struct finishing {
    struct registry *registry;
    struct sealer *sealer;
    struct session_store *store;
    json_t *endings; /* by id, of the sessions whose seal failed */
    struct timer *trim;
};

struct finish {
    struct finishing *finishing;
    struct active_session *session;
    json_t *ending;
    session_fn *on_stored;
    void *user;
};

static void on_record_stored(void *user, const struct error *failure) {
    AUTO_FREE struct finish *finish = user;
    struct finishing *finishing = finish->finishing;
    struct active_session *session = finish->session;
    if (failure) /* the next start finds the sealed folder, and mends the row */
        log_event("error", active_session_log_fields(session, "catalog.failure"), "session %s: %s",
                  session->id, failure->message);
    finish->on_stored(finish->user, session);
    registry_remove(finishing->registry, session);
    if (!registry_first(finishing->registry))
        timer_start(finishing->trim, TRIM_DELAY_MS);
    json_decref(finish->ending);
    active_session_unref(session);
}

static void log_end(const struct active_session *session) {
    json_t *fields = active_session_log_fields(session, "session.end");
    json_object_set(fields, "status", json_at(session->record, "status"));
    json_object_set(fields, "endReason", json_at(session->record, "endReason"));
    json_object_set(fields, "usage", json_at(session->record, "usage"));
    log_event("info", fields, "session %s sealed: %s", session->id,
              json_text_or(session->record, "endReason", ""));
}

static void on_sealed(void *user, json_t *sealed, const struct error *failure) {
    struct finish *finish = user;
    struct finishing *finishing = finish->finishing;
    struct active_session *session = finish->session;
    if (failure) {
        log_event("error", active_session_log_fields(session, "seal.failure"),
                  "session %s could not be sealed, which is tried again at the next start, or when "
                  "a full disk has room: %s",
                  session->id, failure->message);
        json_object_set(finishing->endings, session->id, finish->ending);
        session_record_mark_seal_failed(session->record, failure);
    } else {
        session_record_mark_sealed(session->record, sealed);
        log_end(session);
    }
    registry_report_usage(finishing->registry, session, json_at(session->record, "usage"));
    registry_mark_ended(finishing->registry, session);
    struct session_update update = {SESSION_ENDED, session->record, session->policy->document,
                                    sealed};
    finishing->store->ops->update(finishing->store, &update, on_record_stored, finish);
}

void finishing_begin(struct finishing *finishing, struct active_session *session, json_t *ending,
                     json_t *saves, session_fn *on_stored, void *user) {
    struct finish *finish = memory_new(sizeof *finish);
    *finish = (struct finish){finishing, active_session_ref(session), json_incref(ending),
                              on_stored, user};
    json_auto_t *request = json_pack("{sO sO sO sO}", "session", session->record, "policy",
                                     session->policy->document, "ending", ending, "saves", saves);
    sealer_seal(finishing->sealer, session->id, request, on_sealed, finish);
}

json_t *finishing_take_ending(struct finishing *finishing, const char *id) {
    json_t *ending = json_incref(json_object_get(finishing->endings, id));
    json_object_del(finishing->endings, id);
    return ending;
}

static void give_memory_back(void *user) {
    (void)user;
    malloc_trim(0);
}

struct finishing *finishing_new(uv_loop_t *loop, struct registry *registry, struct sealer *sealer,
                                struct session_store *store) {
    struct finishing *finishing = memory_new(sizeof *finishing);
    *finishing = (struct finishing){registry, sealer, store, json_object(),
                                    timer_new(loop, give_memory_back, NULL)};
    return finishing;
}
