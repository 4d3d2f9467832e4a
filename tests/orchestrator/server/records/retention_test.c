#include "orchestrator/server/records/retention.h"

#include "orchestrator/data/catalog/catalog.h"
#include "orchestrator/data/holds.h"
#include "orchestrator/server/sessions/registry.h"
#include "tests/orchestrator/store/sample_session.h"
#include "tests/support/unit.h"

static struct storage *storage;
static struct retention *retention;
static struct principal *admin, *clerk;

static void set_up(void) {
    storage = backend_open();
    struct records *records =
        records_new(backend_loop(), storage->sessions, storage->cluster, registry_new());
    retention =
        retention_new(backend_loop(), backend_data(), storage->audit, storage->sessions, records);
    admin = principal_new("admin", "admin", NULL, "", NULL);
    clerk = principal_new("clerk", "auditor", NULL, "", NULL);
}

TestSuite(retention, .init = set_up, .fini = backend_remove, .timeout = 60);

static json_t *overdue(void) {
    return sample_create_sealed(storage, json_pack("{ss}", "retainUntil", "2020-01-01T00:00:00Z"));
}

/* This and the next three return the kind of the failure, or 0. */
static enum error_kind settle(struct outcome *outcome) {
    backend_await(outcome);
    json_decref(outcome->result);
    return outcome->failure.kind;
}

static enum error_kind hold(struct principal *by, const json_t *record, const char *reason) {
    struct outcome done = {0};
    retention_hold(retention, by, json_text_at(record, "id"), reason, outcome_result, &done);
    return settle(&done);
}

static enum error_kind unhold(struct principal *by, const json_t *record) {
    struct outcome done = {0};
    retention_unhold(retention, by, json_text_at(record, "id"), NULL, "over", outcome_result,
                     &done);
    return settle(&done);
}

static enum error_kind erase(struct principal *by, const json_t *record) {
    struct outcome done = {0};
    retention_erase(retention, by, json_text_at(record, "id"), "asked", outcome_result, &done);
    return settle(&done);
}

Test(retention, a_sweep_erases_what_is_due_and_spares_what_is_held) {
    json_auto_t *held = overdue(), *due = overdue(),
                *unlimited = sample_create_sealed(storage, NULL);
    cr_assert_eq(hold(clerk, held, "a case"), 0);
    retention_start(retention);
    sample_await_erasure(storage, due);
    json_auto_t *stub = sample_find(storage, due);
    cr_assert_str_eq(json_text_at(stub, "erased.reason"), "its retention period has passed");
    cr_assert_eq(sample_count_audit("erase", due), 1);
    cr_assert(sample_has_folder(held) && sample_has_folder(unlimited));
}

Test(retention, it_sweeps_again_when_old_sessions_turn_up) {
    retention_start(retention);
    json_auto_t *due = overdue();
    cr_assert(sample_has_folder(due));
    SUBSCRIBERS_EMIT(&storage->sessions->subscribers, session_store_events, on_backlog_found);
    sample_await_erasure(storage, due);
}

Test(retention, an_erasure_is_refused_until_every_hold_is_lifted) {
    json_auto_t *record = sample_create_sealed(storage, NULL);
    cr_assert_eq(hold(clerk, record, "a case"), 0);
    cr_assert_eq(hold(admin, record, "another"), 0);
    cr_assert_eq(erase(admin, record), ERR_CONFLICT);
    cr_assert_eq(unhold(admin, record), 0);
    cr_assert_eq(unhold(admin, record), ERR_CONFLICT, "a repeat must not lift the clerk's");
    cr_assert_eq(erase(admin, record), ERR_CONFLICT);
    cr_assert(sample_has_folder(record));
    cr_assert_eq(sample_count_audit("erase.refuse", record), 2);
    cr_assert_eq(unhold(clerk, record), 0);
    cr_assert_eq(erase(admin, record), 0);
    cr_assert_not(sample_has_folder(record));
    cr_assert_eq(hold(clerk, record, "too late"), ERR_NOT_FOUND);
}

Test(retention, an_erasure_that_was_only_marked_is_finished_at_the_next_start) {
    json_auto_t *record = sample_create_sealed(storage, NULL);
    catalog_do(storage->sessions->catalog, "UPDATE sessions SET erasure_json = ?",
               json_pack("[{ss ss ss}]", "reason", "asked", "key", "admin", "time",
                         "2026-01-01T00:00:00.000Z"),
               NULL, NULL);
    cr_assert_eq(hold(clerk, record, "too late"), ERR_NOT_FOUND);
    cr_assert(sample_has_folder(record));
    retention_start(retention);
    sample_await_erasure(storage, record);
    json_auto_t *stub = sample_find(storage, record);
    cr_assert_str_eq(json_text_at(stub, "erased.key"), "admin");
    cr_assert_eq(sample_count_audit("erase", record), 1);
}

Test(retention, an_unsealed_session_is_not_erased) {
    json_auto_t *record = sample_create(storage, NULL);
    cr_assert_eq(erase(admin, record), ERR_CONFLICT);
    cr_assert_eq(sample_count_audit("erase.refuse", record), 1);
}

Test(retention, an_act_needs_a_role_the_identity_and_a_reason) {
    json_auto_t *record = sample_create_sealed(storage, NULL), *shop = json_pack("[s]", "shop");
    struct principal *robot = principal_new("robot", "agent", NULL, "", NULL);
    struct principal *limited = principal_new("limited", "admin", shop, "", NULL);
    cr_assert_eq(hold(robot, record, "mine"), ERR_DENIED);
    cr_assert_eq(erase(clerk, record), ERR_DENIED);
    cr_assert_eq(erase(limited, record), ERR_NOT_FOUND);
    cr_assert_eq(hold(clerk, record, " \t"), ERR_INVALID);
    cr_assert_eq(sample_count_audit("hold", record), 0);
    principal_unref(robot);
    principal_unref(limited);
}

Test(retention, a_session_takes_holds_up_to_the_limit) {
    json_auto_t *record = sample_create_sealed(storage, NULL);
    for (int i = 0; i < HOLDS_MAX; i++) {
        AUTO_FREE char *reason = memory_format("case %d", i);
        cr_assert_eq(hold(clerk, record, reason), 0);
    }
    cr_assert_eq(hold(clerk, record, "case 0"), 0);
    cr_assert_eq(hold(clerk, record, "one more"), ERR_CONFLICT);
}
