#include "orchestrator/server/records/records.h"

#include "base/text.h"
#include "orchestrator/server/sessions/registry.h"
#include "tests/orchestrator/store/sample_session.h"
#include "tests/support/unit.h"

static struct storage *storage;
static struct records *records;
static struct principal *admin;
static json_t *elsewhere; /* what the other node says that it runs */

static bool is_fresh(struct cluster *cluster) {
    (void)cluster;
    return true;
}

static json_t *list_live(const struct cluster *cluster) {
    (void)cluster;
    return json_deep_copy(elsewhere);
}

static bool hears_from(const struct cluster *cluster, const char *session) {
    (void)cluster;
    return text_starts(session, "two-");
}

static void set_up(void) {
    static const struct cluster_ops ops = {
        .is_fresh = is_fresh, .list_live = list_live, .hears_from = hears_from};
    static struct cluster cluster = {.ops = &ops};
    storage = backend_open();
    records = records_new(backend_loop(), storage->sessions, &cluster, registry_new());
    admin = principal_new("admin", "admin", NULL, "", NULL);
    elsewhere = json_array();
}

TestSuite(records, .init = set_up, .fini = backend_remove, .timeout = 60);

static json_t *fields(const char *id, const char *day) {
    return json_pack("{ss so}", "id", id, "createdAt",
                     json_sprintf("2026-01-%sT00:00:00.000Z", day));
}

static void run_elsewhere(const char *id, const char *day, const char *key) {
    json_t *record = fields(id, day);
    json_object_update_new(
        record, json_pack("{ss ss ss}", "status", "RUNNING", "identity", "default", "key", key));
    json_array_append_new(elsewhere, json_pack("{so}", "record", record));
}

/* Takes `query`. `expected` has each id, followed by * if the session has `attention`. */
static void assert_lists(struct principal *principal, json_t *query, const char *expected) {
    AUTO_BYTES struct bytes text = {.limit = KIB};
    struct outcome listed = {0};
    struct error err;
    records_list(records, principal, query, outcome_result, &listed);
    json_decref(query);
    cr_assert(backend_await(&listed), "%s", listed.failure.message);
    json_auto_t *sessions = listed.result;
    for (size_t i = 0; i < json_array_size(sessions); i++) {
        const json_t *session = json_array_get(sessions, i);
        bytes_format(&text, &err, "%s%s%s", i ? " " : "", json_text_at(session, "record.id"),
                     json_at(session, "attention") ? "*" : "");
    }
    cr_assert_str_eq(bytes_span(&text).data, expected);
}

Test(records, a_session_that_only_its_node_knows_goes_in_order_on_the_first_page) {
    json_decref(sample_create_sealed(storage, fields("one-a", "01")));
    json_decref(sample_create_sealed(storage, fields("one-c", "03")));
    run_elsewhere("two-b", "02", "robot");
    assert_lists(admin, json_object(), "one-c two-b* one-a");
    assert_lists(admin, json_pack("{ss}", "limit", "2"), "one-c two-b*");
    assert_lists(admin, json_pack("{ss}", "before", "one-c"), "one-a");
    assert_lists(admin, json_pack("{ss}", "status", "COMPLETED"), "one-c one-a");
}

Test(records, a_nodes_word_replaces_an_unended_row_but_not_an_ended_one) {
    json_decref(sample_create(storage, fields("two-a", "01")));
    json_decref(sample_create_sealed(storage, fields("two-b", "02")));
    json_decref(sample_create(storage, fields("silent-c", "03")));
    run_elsewhere("two-a", "01", "robot");
    run_elsewhere("two-b", "02", "robot");
    assert_lists(admin, json_object(), "silent-c two-b two-a*");
    assert_lists(admin, json_pack("{ss}", "status", "PENDING"), "silent-c");
}

Test(records, an_agent_sees_only_its_own_sessions_and_none_once_it_is_revoked) {
    struct principal *robot = principal_new("robot", "agent", NULL, "", NULL);
    json_auto_t *foreign = sample_create_sealed(storage, json_pack("{ss}", "key", "other"));
    json_auto_t *all = json_object();
    run_elsewhere("two-a", "01", "robot");
    run_elsewhere("two-b", "02", "other");
    assert_lists(robot, json_object(), "two-a*");
    struct outcome found = {0}, listed = {0};
    records_find(records, robot, json_text_at(foreign, "id"), RECORDS_BRIEF, outcome_result,
                 &found);
    cr_assert_not(backend_await(&found));
    cr_assert_eq(found.failure.kind, ERR_NOT_FOUND);
    robot->role = 0;
    records_list(records, robot, all, outcome_result, &listed);
    cr_assert_not(backend_await(&listed));
    principal_unref(robot);
}
