#include "orchestrator/fleet/profiles/lease_rules.h"
#include "tests/support/unit.h"

static const struct profile_access reader = {0}, writer = {.writes = true};
static const struct profile_folder shop = {.identity = "shop", .context = "default"};

static void expect_limit(const char *lease, struct profile_access access, int64_t limit_ms) {
    json_auto_t *foreign = unit_json(lease);
    cr_expect(lease_is_worth_waiting(foreign, access, limit_ms - 1), "%s", lease);
    cr_expect_not(lease_is_worth_waiting(foreign, access, limit_ms), "%s", lease);
}

Test(lease_rules, how_long_a_node_waits_depends_on_who_has_the_lease) {
    expect_limit("{'session': 's'}", reader, LEASE_READER_GRACE_MS);
    expect_limit("{'session': 's'}", writer, LEASE_WRITER_GRACE_MS);
    expect_limit("{'session': 's', 'closing': true}", reader, PROFILE_CLOSING_LIMIT_MS);
    expect_limit("{'session': 's', 'closing': true}", writer, PROFILE_CLOSING_LIMIT_MS);
    expect_limit("{'node': 'b'}", reader, LEASE_READER_GRACE_MS);
    expect_limit("{'node': 'b'}", writer, LEASE_NAMELESS_LIMIT_MS);
}

Test(lease_rules, nobody_waits_for_a_free_profile_and_an_export_never_waits) {
    json_auto_t *closing = unit_json("{'session': 's', 'closing': true}");
    cr_assert_not(lease_is_worth_waiting(NULL, writer, 0));
    cr_assert_not(lease_is_worth_waiting(closing, (struct profile_access){.pins = true}, 0));
}

Test(lease_rules, pauses_grow_with_the_wait_up_to_a_second) {
    cr_assert_gt(lease_pause_ms(0), 0);
    cr_assert_gt(lease_pause_ms(2000), lease_pause_ms(0));
    cr_assert_eq(lease_pause_ms(PROFILE_CLOSING_LIMIT_MS), 1000);
}

Test(lease_rules, a_foreign_lease_refuses_writers_alone_and_is_named) {
    json_auto_t *session = unit_json("{'node': 'b', 'session': 'b-1', 'key': 'robot'}");
    json_auto_t *nameless = unit_json("{'node': 'b'}");
    struct error err;
    cr_assert(lease_check_access(&shop, NULL, session, reader, &err));
    cr_assert_not(lease_check_access(&shop, NULL, session, writer, &err));
    cr_assert_eq(err.kind, ERR_CONFLICT);
    assert_contains(err.message, "the session b-1 (key robot)");
    cr_assert_not(lease_check_access(&shop, NULL, nameless, writer, &err));
    assert_contains(err.message, "the node b is changing the profile shop/default");
}

Test(lease_rules, a_generated_context_and_a_numbered_version_must_be_in_the_head) {
    struct profile_folder made = {.identity = "shop", .context = "ctx-0123456789abcdef01234567"};
    json_auto_t *head = unit_json("{'versions': [{'note': {'version': 4}}]}");
    struct error err;
    cr_assert(lease_check_access(&shop, NULL, NULL, writer, &err));
    cr_assert_not(lease_check_access(&made, NULL, NULL, writer, &err));
    cr_assert_eq(err.kind, ERR_NOT_FOUND);
    cr_assert(lease_check_access(&made, head, NULL, (struct profile_access){.version = 4}, &err));
    cr_assert_not(
        lease_check_access(&made, head, NULL, (struct profile_access){.version = 3}, &err));
    assert_contains(err.message, "has no version 3");
}
