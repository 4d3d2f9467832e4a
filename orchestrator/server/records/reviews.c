#include "orchestrator/server/records/reviews.h"

#include "base/clock.h"
#include "base/memory.h"
#include "orchestrator/store/record.h"

const char *const review_verdicts[] = {"fine", "incident", NULL};

struct reviews {
    uv_loop_t *loop;
    struct audit_log *audit;
    struct session_store *store;
    struct records *records;
    struct baselines *baselines;
};

struct marking {
    const struct reviews *reviews;
    json_t *result;
    char identity[TEXT_NAME_SIZE];
    result_fn *on_done;
    void *user;
};

struct reviews *reviews_new(uv_loop_t *loop, struct audit_log *audit, struct session_store *store,
                            struct records *records, struct baselines *baselines) {
    struct reviews *reviews = memory_new(sizeof *reviews);
    *reviews = (struct reviews){loop, audit, store, records, baselines};
    return reviews;
}

static void finish(void *user, const struct error *failure) {
    AUTO_FREE struct marking *marking = user;
    if (!failure)
        baselines_forget(marking->reviews->baselines, marking->identity);
    marking->on_done(marking->user, failure ? NULL : marking->result, failure);
    json_decref(marking->result);
}

static bool write_audit_entry(const struct marking *marking, struct error *err) {
    const json_t *review = json_at(marking->result, "review");
    json_t *fields = json_pack("{sO ss sO sO*}", "session", json_at(marking->result, "id"),
                               "identity", marking->identity, "verdict", json_at(review, "verdict"),
                               "note", json_at(review, "note"));
    return audit_write(marking->reviews->audit, json_text_at(review, "key"), "review", fields, err);
}

/* A session that still runs may get further flags, which the verdict would then seem to cover. */
static void on_session_found(void *user, json_t *session, const struct error *failure) {
    struct marking *marking = user;
    struct session_store *store = marking->reviews->store;
    const json_t *record = json_at(session, "record");
    struct error err;
    TEXT_SET(marking->identity, json_text_or(record, "identity", ""));
    bool is_over =
        !failure && (!record_check_not_lost(record, &err) || record_check_sealed(record, &err));
    if (is_over && write_audit_entry(marking, &err))
        store->ops->set_review(store, json_text_at(record, "id"),
                               json_at(marking->result, "review"), finish, marking);
    else
        finish(marking, failure ?: &err);
}

void reviews_set(struct reviews *reviews, struct principal *principal, const char *id,
                 const char *verdict, const char *note, result_fn *on_done, void *user) {
    struct error err;
    if (!principal_check(principal, STAFF, NULL, &err)) {
        callback_result(reviews->loop, on_done, user, NULL, &err);
        return;
    }
    struct marking *marking = memory_new(sizeof *marking);
    *marking = (struct marking){reviews, .on_done = on_done, .user = user};
    marking->result =
        json_pack("{so s{ss ss* ss ss}}", "id", json_clean(id), "review", "verdict", verdict,
                  "note", note, "key", principal->name, "time", clock_format(clock_wall_ms()).text);
    records_find(reviews->records, principal, id, RECORDS_BRIEF, on_session_found, marking);
}
