#include "tests/orchestrator/server/sessions/fixture.h"

TestSuite(capacity, .init = fixture_open, .fini = fixture_close, .timeout = 60);

static struct error err;

Test(capacity, the_last_place_is_given_and_the_next_is_refused) {
    fixture_run("a", "default");
    cr_assert(capacity_check(fixture.capacity, &err));
    fixture_run("b", "default");
    cr_assert(capacity_is_full(fixture.capacity));
    cr_assert_not(capacity_check(fixture.capacity, &err));
    cr_assert_eq(err.kind, ERR_LIMIT);
    assert_contains(err.message, "its limit of 2 sessions");
}

Test(capacity, a_session_frees_its_place_before_it_is_sealed) {
    fixture_run("a", "default");
    struct active_session *ending = fixture_run("a", "default");
    fixture_end(ending);
    cr_assert_eq(registry_find(fixture.registry, ending->id), ending);
    cr_assert(capacity_check(fixture.capacity, &err));
}

Test(capacity, a_stopping_server_refuses_and_lets_nobody_wait) {
    fixture_run("a", "default");
    fixture_run("a", "default");
    capacity_close(fixture.capacity);
    cr_assert_not(capacity_is_full(fixture.capacity));
    cr_assert_not(capacity_check(fixture.capacity, &err));
    cr_assert_eq(err.kind, ERR_UNAVAILABLE);
    cr_assert_str_eq(err.message, "the server is stopping; try again elsewhere");
}

Test(capacity, no_session_starts_under_a_stale_config) {
    fixture.is_config_stale = true;
    cr_assert_not(capacity_check(fixture.capacity, &err));
    cr_assert_eq(err.kind, ERR_UNAVAILABLE);
}

Test(capacity, an_identitys_limit_counts_its_sessions_on_every_node) {
    const struct policy *policy = fixture_apply("{'name': 'shop', 'limits': {'sessions': 3}}");
    fixture_run("a", "shop");
    fixture_run("a", "default");
    fixture.sessions_elsewhere = 1;
    cr_assert(capacity_check_identity(fixture.capacity, policy, &err));
    fixture.sessions_elsewhere = 2;
    cr_assert_not(capacity_check_identity(fixture.capacity, policy, &err));
    cr_assert_eq(err.kind, ERR_LIMIT);
    assert_contains(err.message, "\"shop\" is running its limit of 3 sessions");
}

Test(capacity, the_other_nodes_are_asked_only_when_their_counts_matter) {
    const struct policy *limited = fixture_apply("{'name': 'shop', 'limits': {'sessions': 3}}");
    const struct policy *unlimited = fixture_apply("{'name': 'open'}");
    cr_assert_not(capacity_needs_refresh(fixture.capacity, limited));
    fixture.is_cluster_stale = true;
    cr_assert(capacity_needs_refresh(fixture.capacity, limited));
    cr_assert_not(capacity_needs_refresh(fixture.capacity, unlimited));
    fixture_run("a", "open");
    fixture_run("a", "open");
    cr_assert(capacity_needs_refresh(fixture.capacity, unlimited));
    capacity_close(fixture.capacity);
    cr_assert_not(capacity_needs_refresh(fixture.capacity, limited));
}

Test(capacity, only_a_full_node_sends_clients_to_one_with_room) {
    fixture.has_room_elsewhere = true;
    fixture_run("a", "default");
    cr_assert(capacity_check_best_node(fixture.capacity, &err));
    fixture_run("a", "default");
    cr_assert_not(capacity_check_best_node(fixture.capacity, &err));
    cr_assert_eq(err.kind, ERR_UNAVAILABLE);
    fixture.has_room_elsewhere = false;
    cr_assert(capacity_check_best_node(fixture.capacity, &err));
}

Test(capacity, other_nodes_hear_of_no_session_that_is_ending) {
    fixture_end(fixture_run("a", "default"));
    struct active_session *running = fixture_run("b", "default");
    json_auto_t *status = capacity_describe_node(fixture.capacity);
    cr_assert(json_bool_or(status, "hasRoom", false));
    cr_assert_eq(json_array_size(json_at(status, "sessions")), 1);
    cr_assert_str_eq(json_text_at(json_array_get(json_at(status, "sessions"), 0), "record.id"),
                     running->id);
}
