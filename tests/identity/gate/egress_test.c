#include "identity/gate/egress.h"
#include "tests/support/unit.h"

/* The rule that refuses a connection to `name` once it resolves to `resolved`, or "" if none does.
 */
static void assert_rule(const char *rules, const char *name, const char *resolved,
                        const char *rule) {
    json_auto_t *document = json_pack("{so}", "egress", unit_json(rules));
    AUTO_POLICY const struct policy *policy = policy_new(document);
    struct error err;
    struct host host;
    struct address address;
    struct egress *egress = egress_new(&policy->egress, &err);
    cr_assert(egress && host_parse(span_of(name), &host, &err) &&
              address_parse(resolved, &address));
    struct egress_verdict verdict = egress_judge_host(egress, &host, 443);
    if (verdict.allowed)
        verdict = egress_judge_address(egress, &host, 443, &address);
    egress_free(egress);
    cr_assert_str_eq(verdict.allowed ? "" : verdict.rule, rule, "%s with %s: %s", name, rules,
                     verdict.rule);
    cr_assert(verdict.allowed || verdict.remedy[0]);
}

#define PUBLIC "11.0.0.1"
#define NOT_LISTED "egress.allow: no entry matches"
#define PRIVATE "egress.allowPrivate: no entry matches"

Test(egress, nothing_is_allowed_by_default_and_deny_wins) {
    assert_rule("{}", "a.test", PUBLIC, NOT_LISTED);
    assert_rule("{'allow': ['*']}", "a.test", PUBLIC, "");
    assert_rule("{'allow': ['a.test'], 'deny': ['*.test']}", "a.test", PUBLIC,
                "egress.deny: *.test");
    assert_rule("{'allow': ['*'], 'deny': ['11.0.0.0/8']}", "a.test", PUBLIC,
                "egress.deny: 11.0.0.0/8");
}

Test(egress, an_allowed_name_does_not_open_a_private_address) {
    assert_rule("{'allow': ['*']}", "a.test", "169.254.169.254", PRIVATE);
    assert_rule("{'allow': ['a.test']}", "a.test", "::ffff:10.0.0.1", PRIVATE);
    assert_rule("{'allow': ['*']}", "localhost", "127.0.0.1", PRIVATE);
    assert_rule("{'allow': ['*', 'localhost']}", "a.test", "127.0.0.1", PRIVATE);
    assert_rule("{'allow': ['*', '10.0.0.1:80']}", "a.test", "10.0.0.1", PRIVATE);
    assert_rule("{'allow': ['*'], 'hosts': {'b.test': '10.0.0.1'}}", "a.test", "10.0.0.1", PRIVATE);
}

Test(egress, a_private_address_is_open_where_the_policy_names_it) {
    assert_rule("{'allow': ['*', 'localhost']}", "localhost", "::1", "");
    assert_rule("{'allow': ['10.0.0.0/8']}", "10.0.0.1", "10.0.0.1", "");
    assert_rule("{'allow': ['a.test'], 'allowPrivate': ['10.0.0.0/8']}", "a.test", "10.0.0.1", "");
    assert_rule("{'allow': ['a.test'], 'hosts': {'a.test': '10.0.0.1'}}", "a.test", "10.0.0.1", "");
}

Test(egress, naming_an_address_allows_no_host) {
    assert_rule("{'allowPrivate': ['10.0.0.0/8']}", "10.0.0.1", "10.0.0.1", NOT_LISTED);
    assert_rule("{'hosts': {'a.test': '10.0.0.1'}}", "a.test", "10.0.0.1", NOT_LISTED);
}

Test(egress, an_exact_mapping_wins_and_then_the_longest_wildcard) {
    const char *rules = "{'allow': ['*'], 'hosts': {'*.test': '10.0.0.1', 'x.a.test': '10.0.0.3', "
                        "'*.a.test': '10.0.0.2'}}";
    assert_rule(rules, "b.test", "10.0.0.1", "");
    assert_rule(rules, "ba.test", "10.0.0.1", "");
    assert_rule(rules, "a.test", "10.0.0.2", "");
    assert_rule(rules, "y.a.test", "10.0.0.2", "");
    assert_rule(rules, "y.a.test", "10.0.0.1", PRIVATE);
    assert_rule(rules, "x.a.test", "10.0.0.3", "");
}
