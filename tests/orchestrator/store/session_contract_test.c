#include "base/text.h"
#include "orchestrator/data/holds.h"
#include "tests/orchestrator/store/sample_session.h"
#include "tests/support/unit.h"

#define PAST "2020-01-01T00:00:00.000Z"

static struct storage *storage;
static struct session_store *store;

static void set_up(void) {
    storage = backend_open();
    store = storage->sessions;
}

TestSuite(session_contract, .init = set_up, .fini = backend_remove, .timeout = 60);

static json_t *await_result(struct outcome *outcome) {
    cr_assert(backend_await(outcome), "%s", outcome->failure.message);
    return outcome->result;
}

static json_t *why(const char *reason) {
    return json_pack("{ss ss ss}", "reason", reason, "key", "clerk", "time", PAST);
}

static void begin_hold(const json_t *record, const char *reason, bool is_held,
                       struct outcome *outcome) {
    json_auto_t *act = why(reason), *hold = holds_make(act);
    store->ops->set_hold(store, json_text_at(record, "id"), hold, is_held, outcome_done, outcome);
}

static void set_hold(const json_t *record, const char *reason, bool is_held) {
    struct outcome outcome = {0};
    begin_hold(record, reason, is_held, &outcome);
    await_result(&outcome);
}

static void begin_erasure(const json_t *record, struct outcome *outcome) {
    json_auto_t *act = why("asked");
    store->ops->erase(store, record, act, outcome_done, outcome);
}

/* Takes `query` and `expected`, an array of records. */
static void assert_finds(json_t *query, const char *owner, const json_t *identities,
                         json_t *expected) {
    struct session_filter filter;
    struct outcome found = {0};
    struct error err;
    cr_assert(session_filter_read(&filter, query, &err), "%s", err.message);
    session_store_search(store, &filter, owner, identities, outcome_result, &found);
    session_filter_clear(&filter);
    json_auto_t *rows = await_result(&found);
    AUTO_FREE char *asked = json_compact(query);
    cr_assert_eq(json_array_size(rows), json_array_size(expected), "%s", asked);
    for (size_t i = 0; i < json_array_size(rows); i++)
        cr_assert_str_eq(json_text_at(json_array_get(rows, i), "record.id"),
                         json_text_at(json_array_get(expected, i), "id"), "%s", asked);
    json_decref(query);
    json_decref(expected);
}

Test(session_contract, it_finds_each_id_once_and_null_for_an_unknown_one) {
    json_auto_t *record = sample_create(storage, NULL);
    const char *id = json_text_at(record, "id");
    json_auto_t *ids = json_pack("[ssss]", id, "two-0123", id, "no name");
    for (enum session_find effort = 0; effort <= SESSION_FIND_UPLOADED; effort++) {
        struct outcome found = {0};
        store->ops->find(store, ids, effort, outcome_result, &found);
        json_auto_t *rows = await_result(&found);
        cr_assert_eq(json_array_size(rows), 3);
        cr_assert_str_eq(json_text_at(json_array_get(rows, 0), "record.status"), "PENDING");
        cr_assert(json_is_null(json_at(json_array_get(rows, 0), "record.hold")));
        cr_assert(json_is_null(json_at(json_array_get(rows, 1), "record")));
        cr_assert(json_is_null(json_at(json_array_get(rows, 2), "record")));
    }
}

Test(session_contract, recovery_gets_a_session_and_its_policy_until_it_is_sealed) {
    json_auto_t *record = sample_create(storage, NULL);
    struct outcome before = {0}, after = {0};
    session_store_list_unsealed(store, outcome_result, &before);
    json_auto_t *unsealed = await_result(&before);
    cr_assert_eq(json_array_size(unsealed), 1);
    cr_assert(json_equal(json_at(json_array_get(unsealed, 0), "record"), record));
    cr_assert_str_eq(json_text_at(json_array_get(unsealed, 0), "policy.name"), "default");
    sample_seal(storage, record, NULL);
    session_store_list_unsealed(store, outcome_result, &after);
    json_auto_t *left = await_result(&after);
    cr_assert_eq(json_array_size(left), 0);
}

Test(session_contract, a_search_filters_and_pages_newest_first) {
    json_auto_t *a = sample_create(storage, json_pack("{ss}", "identity", "shop"));
    json_auto_t *b = sample_create(storage, json_pack("{s{si}}", "userMetadata", "run", 7));
    json_auto_t *c = sample_create(storage, json_pack("{ss}", "key", "other"));
    json_auto_t *sealed = json_pack("{s[{ss si}] s{si}}", "sites", "host", "example.com",
                                    "connections", 1, "usage", "refusals", 1);
    json_auto_t *shop = json_pack("[s]", "shop");
    sample_seal(storage, a, sealed);
    assert_finds(json_object(), NULL, NULL, json_pack("[OOO]", c, b, a));
    assert_finds(json_object(), "robot", NULL, json_pack("[OO]", b, a));
    assert_finds(json_object(), NULL, shop, json_pack("[O]", a));
    assert_finds(json_pack("{ss}", "key", "other"), "robot", NULL, json_array());
    assert_finds(json_pack("{sO ss}", "before", json_at(c, "id"), "limit", "1"), NULL, NULL,
                 json_pack("[O]", b));
    assert_finds(json_pack("{ss}", "userMetadata.run", "7"), NULL, NULL, json_pack("[O]", b));
    assert_finds(json_pack("{ss ss}", "host", "example.com", "refused", "true"), NULL, NULL,
                 json_pack("[O]", a));
    assert_finds(json_pack("{ss}", "refused", "false"), NULL, NULL, json_pack("[OO]", c, b));
}

Test(session_contract, usage_is_summed_by_identity_and_key) {
    static const char *const keys[] = {"robot", "robot", "other"};
    for (size_t i = 0; i < COUNT(keys); i++)
        json_decref(sample_create_sealed(storage, json_pack("{ss s{si si si}}", "key", keys[i],
                                                            "usage", "durationMs", 1000,
                                                            "bytesSent", 2, "bytesReceived", 3)));
    struct outcome summed = {0};
    session_store_sum_usage(store, "default", "robot", outcome_result, &summed);
    json_auto_t *sums = await_result(&summed);
    json_auto_t *expected =
        json_pack("[{si si si}]", "sessions", 2, "durationMs", 2000, "proxyBytes", 10);
    cr_assert(json_equal(sums, expected));
}

static void count_holds(void *count, const char *id, json_t *holds) {
    cr_assert(text_starts(id, backend_node()));
    *(size_t *)count = json_array_size(holds);
}

Test(session_contract, a_running_session_hears_of_its_holds_before_the_caller_does) {
    static const struct session_store_events events = {.on_holds_changed = count_holds};
    static size_t count;
    json_auto_t *record = sample_create(storage, NULL);
    session_store_subscribe(store, &events, &count);
    set_hold(record, "first", true);
    set_hold(record, "first", true);
    cr_assert_eq(count, 1);
    set_hold(record, "second", true);
    cr_assert_eq(count, 2);
    set_hold(record, "first", false);
    cr_assert_eq(count, 1);
    json_auto_t *stored = sample_find(storage, record);
    cr_assert_str_eq(json_text_at(json_array_get(json_at(stored, "hold"), 0), "reason"), "second");
}

Test(session_contract, a_hold_that_comes_first_stops_an_erasure) {
    json_auto_t *record = sample_create_sealed(storage, NULL);
    struct outcome held = {0}, erased = {0};
    begin_hold(record, "a case", true, &held);
    begin_erasure(record, &erased);
    cr_assert_not(backend_await(&erased));
    cr_assert(held.calls && !held.failed);
    cr_assert_eq(erased.failure.kind, ERR_CONFLICT);
    cr_assert(strstr(erased.failure.message, "legal hold"), "%s", erased.failure.message);
    cr_assert(sample_has_folder(record));
    cr_assert_eq(sample_count_audit("erase", record), 0);
}

Test(session_contract, an_erasure_that_comes_first_refuses_a_hold_and_leaves_a_stub) {
    json_auto_t *record = sample_create_sealed(storage, NULL);
    struct outcome held = {0}, erased = {0};
    begin_erasure(record, &erased);
    begin_hold(record, "a case", true, &held);
    BACKEND_UNTIL(held.calls && erased.calls);
    cr_assert_not(erased.failed, "%s", erased.failure.message);
    cr_assert_eq(held.failure.kind, ERR_CONFLICT);
    cr_assert_not(sample_has_folder(record));
    cr_assert_eq(sample_count_audit("erase", record), 1);
    json_auto_t *stub = sample_find(storage, record);
    cr_assert_str_eq(json_text_at(stub, "erased.reason"), "asked");
    cr_assert_null(json_at(stub, "userMetadata"));
    assert_finds(json_pack("{ss}", "userMetadata.kind", "sample"), NULL, NULL, json_array());
}

Test(session_contract, only_a_sealed_session_past_its_time_and_without_a_hold_expires) {
    json_auto_t *due = sample_create_sealed(storage, json_pack("{ss}", "retainUntil", PAST));
    json_auto_t *held = sample_create_sealed(storage, json_pack("{ss}", "retainUntil", PAST));
    json_auto_t *kept = json_pack(
        "[Oooo]", held,
        sample_create_sealed(storage, json_pack("{ss}", "retainUntil", "2999-01-01T00:00:00.000Z")),
        sample_create_sealed(storage, NULL),
        sample_create(storage, json_pack("{ss}", "retainUntil", PAST)));
    json_auto_t *act = why("its time");
    set_hold(held, "a case", true);
    store->ops->expire(store, act);
    sample_await_erasure(storage, due);
    for (size_t i = 0; i < json_array_size(kept); i++) {
        json_auto_t *stored = sample_find(storage, json_array_get(kept, i));
        cr_assert(json_is_null(json_at(stored, "erased")), "%zu", i);
    }
}

Test(session_contract, the_folder_of_a_sealed_session_is_there_while_its_files_are_open) {
    json_auto_t *records = json_pack("[o]", sample_create_sealed(storage, NULL));
    struct outcome opened = {0};
    bool is_abandoned = false;
    store->ops->open_files(store, records, &is_abandoned, outcome_done, &opened);
    await_result(&opened);
    cr_assert(sample_has_folder(json_array_get(records, 0)));
    store->ops->close_files(store, records);
}

static size_t count_unstamped(void) {
    struct outcome listed = {0};
    store->ops->list_unstamped(store, outcome_result, &listed);
    json_auto_t *missing = await_result(&listed);
    return json_array_size(missing);
}

Test(session_contract, a_timestamp_is_missing_until_it_is_set) {
    json_auto_t *record = sample_create(storage, NULL);
    const char *id = json_text_at(record, "id");
    struct outcome noted = {0}, set = {0}, found = {0};
    session_store_note_seal(store, id, "abc", outcome_done, &noted);
    await_result(&noted);
    cr_assert_eq(count_unstamped(), 0, "it is not sealed yet");
    sample_seal(storage, record, NULL);
    BACKEND_UNTIL(count_unstamped() == 1);
    json_auto_t *lacking = sample_find(storage, record);
    cr_assert(json_is_true(json_at(lacking, "timestampMissing")));

    json_auto_t *stamp = json_pack("{ss ss ss}", "sha256", "abc", "token", "dA==", "minisig", "m");
    json_auto_t *ids = json_pack("[s]", id);
    store->ops->set_timestamp(store, id, stamp, outcome_done, &set);
    await_result(&set);
    cr_assert_eq(count_unstamped(), 0);
    session_store_find_timestamps(store, ids, outcome_result, &found);
    json_auto_t *stamps = await_result(&found);
    cr_assert(json_equal(json_at(json_array_get(stamps, 0), "stamp"), stamp));
}

Test(session_contract, its_own_audit_log_needs_no_copy_and_an_unknown_node_has_none) {
    struct outcome own = {0}, unknown = {0};
    store->ops->open_audit(store, backend_node(), NULL, outcome_result, &own);
    json_auto_t *log = await_result(&own);
    cr_assert(json_is_object(log) && !json_object_size(log));
    store->ops->open_audit(store, "nobody", NULL, outcome_result, &unknown);
    cr_assert_not(backend_await(&unknown));
}

static bool add_delivery(const char *endpoint, const char *id, struct outcome *outcome) {
    json_auto_t *body = json_pack("{ss}", "id", id);
    outbox_add(storage->outbox, endpoint, id, body, 2, outcome_done, outcome);
    return backend_await(outcome);
}

static void on_first(void *outcome, const struct delivery *delivery, const struct error *failure) {
    json_auto_t *result = json_object();
    if (delivery)
        json_object_update_new(result, json_pack("{ss sI sI}", "id", delivery->id, "number",
                                                 (json_int_t)delivery->number, "attempts",
                                                 (json_int_t)delivery->attempts));
    outcome_result(outcome, result, failure);
}

static json_t *first_delivery(const char *endpoint) {
    struct outcome found = {0};
    outbox_first(storage->outbox, endpoint, on_first, &found);
    return await_result(&found);
}

Test(session_contract, the_outbox_has_a_limit_and_gives_what_is_due_first) {
    struct outcome refused = {0};
    cr_assert(add_delivery("hook", "a", &(struct outcome){0}));
    cr_assert(add_delivery("hook", "b", &(struct outcome){0}));
    cr_assert_not(add_delivery("hook", "c", &refused));
    cr_assert_eq(refused.failure.kind, ERR_LIMIT);
    cr_assert(add_delivery("other", "d", &(struct outcome){0}));

    json_auto_t *a = first_delivery("hook");
    cr_assert_str_eq(json_text_at(a, "id"), "a");
    outbox_postpone(storage->outbox, json_int_or(a, "number", 0), INT64_MAX, NULL, NULL);
    json_auto_t *b = first_delivery("hook");
    cr_assert_str_eq(json_text_at(b, "id"), "b");
    outbox_remove(storage->outbox, json_int_or(b, "number", 0), NULL, NULL);
    json_auto_t *endpoints = json_pack("[s]", "hook");
    outbox_keep_only(storage->outbox, endpoints);
    json_auto_t *again = first_delivery("hook"), *dropped = first_delivery("other");
    cr_assert_eq(json_int_or(again, "attempts", 0), 1);
    cr_assert_eq(json_object_size(dropped), 0);
}
