#include "orchestrator/server/records/policy_advice.h"

#include "base/memory.h"
#include "base/os/process.h"

#define MAX_AT_ONCE 4

struct policy_advice {
    uv_loop_t *loop;
    const struct data_folder *data;
    struct audit_log *audit;
    struct session_store *store;
    const struct identities *identities;
    int running;
};

struct study {
    struct policy_advice *advice;
    bool learns, has_files, is_abandoned;
    json_t *policy;  /* to test, or the one in force */
    json_t *records; /* of the sessions to read */
    int64_t left_out;
    result_fn *on_result;
    void *user;
};

struct policy_advice *policy_advice_new(uv_loop_t *loop, const struct data_folder *data,
                                        struct audit_log *audit, struct session_store *store,
                                        const struct identities *identities) {
    struct policy_advice *advice = memory_new(sizeof *advice);
    *advice = (struct policy_advice){loop, data, audit, store, identities, 0};
    return advice;
}

static void finish(void *user, json_t *result, const struct error *failure) {
    AUTO_FREE struct study *study = user;
    struct session_store *store = study->advice->store;
    study->advice->running--;
    if (study->has_files)
        store->ops->close_files(store, study->records);
    study->on_result(study->user, failure ? NULL : result, failure);
    json_decref(study->policy);
    json_decref(study->records);
}

static bool check_result(const struct study *study, json_t *result, struct error *err) {
    if (!json_is_object(result) || json_at(result, "error"))
        return error_set(err, ERR_SYSTEM, "the sessions could not be read: %s",
                         json_text_or(result, "error", "see the server's log"));
    if (!study->learns)
        return true;
    json_put(result, "sessionsLeftOut", json_integer(study->left_out));
    return policy_check(json_at(result, "policy"), err) ||
           error_prefix(err,
                        "these sessions are too varied for one policy; choose fewer with since");
}

static void on_child_done(void *study, int status, struct span output) {
    struct error err;
    json_auto_t *result = status ? NULL : json_loadb(output.data, output.len, 0, NULL);
    finish(study, result, check_result(study, result, &err) ? NULL : &err);
}

static void on_files_here(void *user, const struct error *failure) {
    struct study *study = user;
    json_auto_t *order = json_pack("{sO s[]}", "policy", study->policy, "sessions");
    size_t index;
    json_t *record;
    json_array_foreach (study->records, index, record)
        json_array_append_new(json_at(order, "sessions"),
                              json_pack("{sO* sO*}", "id", json_at(record, "id"), "createdAt",
                                        json_at(record, "createdAt")));
    AUTO_FREE char *text = json_compact(order);
    const char *argv[] = {"vitrine-learn", study->learns ? "learn" : "test", NULL};
    struct error err;
    if (failure || !process_run(study->advice->loop, argv, span_of(text),
                                study->advice->data->sessions_fd, on_child_done, study, &err))
        finish(study, NULL, failure ?: &err);
}

/* A policy must not be written to allow what a hijacked agent did. */
static bool is_suspect(const json_t *record) {
    const char *verdict = json_text_at(record, "review.verdict");
    return verdict ? !text_equals(verdict, "fine") : json_array_size(json_at(record, "flags")) > 0;
}

static bool choose_sessions(struct study *study, const json_t *rows, struct error *err) {
    if (json_array_size(rows) > POLICY_ADVICE_MAX_SESSIONS)
        return error_set(err, ERR_TOO_LARGE,
                         "the identity has over %d sessions in that time; choose fewer with since",
                         POLICY_ADVICE_MAX_SESSIONS);
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        json_t *record = json_at(row, "record");
        if (!json_bool_or(record, "sealed", false) || json_at(record, "erased.time") ||
            json_at(record, "rerun"))
            continue;
        if (study->learns && is_suspect(record))
            study->left_out++;
        else
            json_array_append(study->records, record);
    }
    return json_array_size(study->records) ||
           error_set(err, ERR_NOT_FOUND, "%s",
                     study->left_out
                         ? "every session in that time is flagged; mark those that were fine first"
                         : "the identity has no sealed sessions in that time; run some, or choose "
                           "an earlier since");
}

static void on_sessions_found(void *user, json_t *rows, const struct error *failure) {
    struct study *study = user;
    struct session_store *store = study->advice->store;
    struct error err;
    if (failure || !choose_sessions(study, rows, &err)) {
        finish(study, NULL, failure ?: &err);
        return;
    }
    study->has_files = true;
    store->ops->open_files(store, study->records, &study->is_abandoned, on_files_here, study);
}

static bool begin(struct study *study, const struct advice_request *request,
                  struct session_filter *filter, struct error *err) {
    const struct policy_advice *advice = study->advice;
    const struct principal *asker = request->principal;
    json_auto_t *query =
        json_pack("{so so* so*}", "identity", json_clean(request->identity), "since",
                  json_clean(request->since), "until", json_clean(request->until));
    if (!session_filter_read(filter, query, err) ||
        !principal_check(asker, ROLE_ADMIN, request->identity, err))
        return false;
    if (advice->running > MAX_AT_ONCE)
        return error_set(err, ERR_LIMIT, "%d policies are being learned or tested; try again soon",
                         MAX_AT_ONCE);
    study->policy = study->learns
                        ? identities_show(advice->identities, asker, request->identity, err)
                        : identities_check_in_force(advice->identities, asker, request->identity,
                                                    request->policy, err);
    filter->limit = POLICY_ADVICE_MAX_SESSIONS + 1;
    return study->policy &&
           audit_write(advice->audit, asker->name, study->learns ? "policy.learn" : "policy.test",
                       json_incref(filter->document), err);
}

void policy_advice_give(struct policy_advice *advice, const struct advice_request *request,
                        result_fn *on_result, void *user) {
    struct study *study = memory_new(sizeof *study);
    *study = (struct study){advice, !request->policy.data, .records = json_array(),
                            .on_result = on_result, .user = user};
    struct session_filter filter;
    struct error err;
    advice->running++;
    if (begin(study, request, &filter, &err))
        session_store_search(advice->store, &filter, NULL, NULL, on_sessions_found, study);
    else
        callback_result(advice->loop, finish, study, NULL, &err);
    session_filter_clear(&filter);
}
