#include "orchestrator/server/records/retention.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/loop.h"
#include "orchestrator/data/holds.h"
#include "orchestrator/store/record.h"

#define SWEEP_MS 3600000

struct retention {
    uv_loop_t *loop;
    const struct data_folder *data;
    struct audit_log *audit;
    struct session_store *store;
    struct records *records;
    struct timer *sweep;
};

/* A hold, an unhold or an erasure that a principal has asked for. */
struct act {
    struct retention *retention;
    struct principal *principal;
    result_fn *on_done;
    void *user;
    char *id;
    char *hold_id; /* or NULL */
    json_t *why;   /* {reason, key, time} */
};

static json_t *describe_why(const char *key, const char *reason) {
    return json_pack("{ss ss* ss}", "reason", reason, "key", key, "time",
                     clock_format(clock_wall_ms()).text);
}

static void sweep(void *user) {
    struct retention *retention = user;
    json_auto_t *why = describe_why(NULL, "its retention period has passed");
    timer_start(retention->sweep, SWEEP_MS);
    data_folder_draw(retention->data, DATA_SMALL_WRITE_BYTES);
    retention->store->ops->expire(retention->store, why);
}

struct retention *retention_new(uv_loop_t *loop, const struct data_folder *data,
                                struct audit_log *audit, struct session_store *store,
                                struct records *records) {
    struct retention *retention = memory_new(sizeof *retention);
    *retention =
        (struct retention){loop, data, audit, store, records, timer_new(loop, sweep, retention)};
    return retention;
}

void retention_start(struct retention *retention) {
    static const struct session_store_events events = {.on_backlog_found = sweep};
    session_store_subscribe(retention->store, &events, retention);
    sweep(retention);
}

/* Takes `result`. */
static void finish(struct act *act, json_t *result, const struct error *failure) {
    act->on_done(act->user, result, failure);
    json_decref(result);
    json_decref(act->why);
    principal_unref(act->principal);
    free(act->id);
    free(act->hold_id);
    free(act);
}

static void on_holds_found(void *user, json_t *session, const struct error *failure) {
    struct act *act = user;
    if (failure) {
        finish(act, NULL, failure);
        return;
    }
    json_t *result = json_pack("{ss}", "id", act->id);
    holds_present(result, json_at(session, "record.hold"));
    json_t *added = holds_find(json_at(result, "holds"), act->hold_id);
    if (added) /* so that the caller learns its id */
        json_object_set(result, "hold", added);
    finish(act, result, NULL);
}

static void on_hold_set(void *user, const struct error *failure) {
    struct act *act = user;
    if (failure)
        finish(act, NULL, failure);
    else
        records_find(act->retention->records, act->principal, act->id, RECORDS_BRIEF,
                     on_holds_found, act);
}

static void set_hold(struct act *act, const json_t *hold, bool is_held) {
    struct session_store *store = act->retention->store;
    struct error err;
    json_t *fields =
        json_pack("{ss sO sO sO*}", "session", act->id, "reason", json_at(act->why, "reason"),
                  "hold", json_at(hold, "id"), "holder", is_held ? NULL : json_at(hold, "key"));
    if (audit_write(act->retention->audit, act->principal->name, is_held ? "hold" : "unhold",
                    fields, &err))
        store->ops->set_hold(store, act->id, hold, is_held, on_hold_set, act);
    else
        finish(act, NULL, &err);
}

/* Returns the record, or finishes the act and returns NULL. */
static const json_t *require_record(struct act *act, json_t *session, const struct error *failure) {
    const json_t *record = json_at(session, "record");
    struct error err;
    if (!failure && record_check_not_erased(record, &err))
        return record;
    finish(act, NULL, failure ?: &err);
    return NULL;
}

static void on_found_to_hold(void *user, json_t *session, const struct error *failure) {
    struct act *act = user;
    const json_t *record = require_record(act, session, failure);
    if (!record)
        return;
    json_auto_t *holds = holds_read(json_at(record, "hold")), *added = holds_make(act->why);
    struct error err;
    act->hold_id = memory_text(json_text_at(added, "id"));
    if (holds_have_room(holds, added, &err))
        set_hold(act, added, true);
    else
        finish(act, NULL, &err);
}

static void on_found_to_unhold(void *user, json_t *session, const struct error *failure) {
    struct act *act = user;
    const json_t *record = require_record(act, session, failure);
    if (!record)
        return;
    json_auto_t *holds = holds_read(json_at(record, "hold"));
    if (!act->hold_id && !json_array_size(holds)) {
        on_holds_found(act, session, NULL);
        return;
    }
    struct error err;
    const json_t *lifted = holds_choose(holds, act->hold_id, act->principal->name, &err);
    if (lifted)
        set_hold(act, lifted, false);
    else
        finish(act, NULL, &err);
}

static void refuse_erasure(struct act *act, const struct error *refusal) {
    struct error err;
    json_t *fields =
        json_pack("{ss sO so}", "session", act->id, "reason", json_at(act->why, "reason"),
                  "refusal", json_clean(refusal->message));
    bool is_logged =
        audit_write(act->retention->audit, act->principal->name, "erase.refuse", fields, &err);
    finish(act, NULL, is_logged ? refusal : &err);
}

static void on_words_gone(void *user, const struct error *failure) {
    struct act *act = user;
    struct error err;
    if (failure)
        error_set(&err, failure->kind,
                  "the session is erased, but its words stay in the search index until the server "
                  "can remove them: %s",
                  failure->message);
    finish(act, failure ? NULL : json_pack("{ss sO}", "id", act->id, "erased", act->why),
           failure ? &err : NULL);
}

static void on_erased(void *user, const struct error *failure) {
    struct act *act = user;
    if (!failure)
        word_index_forget_erased(act->retention->store->words, on_words_gone, act);
    else if (failure->kind == ERR_CONFLICT || failure->kind == ERR_NOT_FOUND)
        refuse_erasure(act, failure);
    else
        finish(act, NULL, failure);
}

/* A lost session is never sealed, and may be erased all the same. */
static void on_found_to_erase(void *user, json_t *session, const struct error *failure) {
    struct act *act = user;
    struct session_store *store = act->retention->store;
    const json_t *record = require_record(act, session, failure);
    struct error err;
    if (!record)
        return;
    if (record_check_not_lost(record, &err) && !record_check_sealed(record, &err))
        refuse_erasure(act, &err);
    else
        store->ops->erase(store, record, act->why, on_erased, act);
}

/* Returns NULL if it refuses the act, and then sees to the callback. */
static struct act *act_new(struct act asked, unsigned roles, const char *id, const char *reason) {
    struct error err;
    bool ok = principal_check(asked.principal, roles, NULL, &err);
    if (ok && !span_trim(span_of(reason)).len)
        ok = error_set(&err, ERR_INVALID, "reason: say why, for the audit log");
    if (!ok) {
        callback_result(asked.retention->loop, asked.on_done, asked.user, NULL, &err);
        return NULL;
    }
    data_folder_draw(asked.retention->data, DATA_SMALL_WRITE_BYTES);
    struct act *act = memory_new(sizeof *act);
    *act = asked;
    act->id = memory_text(id);
    act->why = describe_why(principal_ref(act->principal)->name, reason);
    return act;
}

void retention_hold(struct retention *retention, struct principal *principal, const char *id,
                    const char *reason, result_fn *on_done, void *user) {
    struct act *act = act_new((struct act){retention, principal, on_done, .user = user},
                              RECORD_KEEPERS, id, reason);
    if (act)
        records_find(retention->records, principal, id, RECORDS_BRIEF, on_found_to_hold, act);
}

void retention_unhold(struct retention *retention, struct principal *principal, const char *id,
                      const char *hold_id, const char *reason, result_fn *on_done, void *user) {
    struct act *act = act_new((struct act){retention, principal, on_done, .user = user},
                              RECORD_KEEPERS, id, reason);
    if (!act)
        return;
    act->hold_id = hold_id ? memory_text(hold_id) : NULL;
    /* The hold may have come through another node a moment ago. */
    records_find(retention->records, principal, id, RECORDS_LATEST, on_found_to_unhold, act);
}

void retention_erase(struct retention *retention, struct principal *principal, const char *id,
                     const char *reason, result_fn *on_done, void *user) {
    struct act *act =
        act_new((struct act){retention, principal, on_done, .user = user}, ROLE_ADMIN, id, reason);
    if (act)
        records_find(retention->records, principal, id, RECORDS_BRIEF, on_found_to_erase, act);
}
