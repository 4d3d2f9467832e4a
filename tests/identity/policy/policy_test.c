#include "identity/policy/policy.h"
#include "tests/support/unit.h"

Test(policy, a_mistake_is_named_with_its_place) {
    const char *const cases[][2] = {
        {"{}", "\"name\" is missing"},
        {"{'name': '../x'}", "name: \"../x\" is not a valid name"},
        {"{'name': 'a', 'egres': {}}", "egres: unknown key; did you mean \"egress\"?"},
        {"{'name': 'a', 'allow': []}", "did you mean \"egress.allow\"?"},
        {"{'name': 'a', 'egress': {'allowprivate': []}}", "did you mean \"allowPrivate\"?"},
        {"{'name': 'a', 'egress': {'allow': 'a.test'}}", "egress.allow: must be a list"},
        {"{'name': 'a', 'egress': {'deny': ['a.test', 5]}}", "egress.deny[1]: must be a string"},
        {"{'name': 'a', 'egress': {'allowPrivate': ['a.test']}}", "must be an address or a range"},
        {"{'name': 'a', 'egress': {'hosts': {'a.test': 'b.test'}}}", "hosts.a.test: must be an IP"},
        {"{'name': 'a', 'egress': {'hosts': {'a.test': '::1', 'A.test.': '::2'}}}", "mapped twice"},
        {"{'name': 'a', 'browser': {'engine': 'firefox'}}", "use one of \"shell\", \"full\""},
        {"{'name': 'a', 'browser': {'viewport': {'width': 99, 'height': 100}}}",
         "from 100 to 3840"},
        {"{'name': 'a', 'browser': {'caCertificates': ['ca.pem']}}", "not the name of a file"},
        {"{'name': 'a', 'recording': {'video': 'no'}}", "recording.video: must be true or false"},
        {"{'name': 'a', 'limits': {'memoryMb': 5}}", "limits.memoryMb: must be a whole number"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *policy = unit_json(cases[i][0]);
        struct error err;
        cr_assert_not(policy_check(policy, &err), "%s", cases[i][0]);
        assert_contains(err.message, cases[i][1]);
    }
}

Test(policy, checking_makes_it_canonical_and_drops_a_pasted_private_key) {
    json_auto_t *policy = unit_json(
        "{'name': 'a', 'limits': null, 'egress': {'hosts': {'ERP.Test.': '[::FFFF:10.0.0.1]'}}, "
        "'browser': {'engine': 'FULL', 'caCertificates': ['key text\\r\\n"
        "-----BEGIN CERTIFICATE-----\\r\\nMAMC\\r\\nAQE=\\r\\n-----END CERTIFICATE-----']}}");
    json_auto_t *expected =
        unit_json("{'name': 'a', 'egress': {'hosts': {'erp.test': '10.0.0.1'}}, 'browser': "
                  "{'engine': 'full', "
                  "'caCertificates': ['-----BEGIN CERTIFICATE-----\\nMAMCAQE=\\n-----END "
                  "CERTIFICATE-----\\n']}}");
    struct error err;
    cr_assert(policy_check(policy, &err), "%s", err.message);
    cr_assert(json_equal(policy, expected));
}

static const struct policy *parse(const char *text) {
    json_auto_t *document = unit_json(text);
    struct error err;
    const struct policy *policy = policy_parse(document, &err);
    cr_assert(policy, "%s", err.message);
    return policy;
}

Test(policy, keys_that_are_left_out_get_their_documented_defaults) {
    AUTO_POLICY const struct policy *policy = parse("{'name': 'a'}");
    const struct limits *limits = &policy->limits;
    cr_assert(policy->browser.engine == ENGINE_SHELL && policy->browser.webgl);
    cr_assert(policy->browser.viewport.width == 1280 && policy->browser.viewport.height == 720);
    cr_assert_str_eq(policy->browser.timezone, "UTC");
    cr_assert(!policy->browser.locale && !policy->browser.user_agent);
    cr_assert(!policy->egress.allow.count && !policy->cookies.keep.items &&
              !policy->cookies.reveal);
    cr_assert(policy->recording.video && policy->recording.commands == COMMANDS_SUMMARY);
    cr_assert(policy->interception.allow && !policy->profile.persist &&
              !policy->profile.has_persist);
    cr_assert(limits->timeout_seconds == 900 && !limits->has_timeout);
    cr_assert(limits->idle_seconds == 300 && limits->approval_seconds == 300);
    cr_assert(limits->sessions == LIMITS_ANY_SESSIONS && limits->connections == 512);
    cr_assert_eq(limits_get(limits, LIMIT_MEMORY), 4096 * MIB);
    cr_assert(policy->downloads.allow && policy->downloads.max_bytes == 2000 * MIB);
    cr_assert(policy->uploads.allow && policy->uploads.max_bytes == 512 * MIB);
}

Test(policy, given_keys_reach_their_members_in_canonical_form) {
    AUTO_POLICY const struct policy *policy =
        parse("{'name': 'a', 'browser': {'engine': 'Full', 'locale': 'de_de'},"
              " 'egress': {'allow': ['A.test'], 'proxies': [{'server': 'p.test:1', 'username': 'u',"
              " 'passwordSecret': 'pw'}]}, 'limits': {'timeoutSeconds': 60.0, 'tabs': 3},"
              " 'profile': {'persist': false}, 'cookies': {'keep': []},"
              " 'secrets': {'s': {'origins': ['https://a.test'], 'fill': true}},"
              " 'requests': [{'url': 'a.test', 'fields': {'do': 'x'}, 'action': 'end'}]}");
    cr_assert_eq(policy->browser.engine, ENGINE_FULL);
    cr_assert_str_eq(policy->browser.locale, "de-DE");
    cr_assert_str_eq(policy->egress.allow.items[0], "a.test");
    cr_assert_str_eq(policy->egress.proxies.items[0].server, "http://p.test:1");
    cr_assert(policy->limits.timeout_seconds == 60 && policy->limits.has_timeout);
    cr_assert_eq(limits_get(&policy->limits, LIMIT_TABS), 3);
    cr_assert(policy->profile.has_persist && !policy->profile.persist);
    cr_assert(policy->cookies.keep.items && !policy->cookies.keep.count);
    cr_assert(secret_rules_find(&policy->secrets, "s")->fill);
    cr_assert_eq(policy->requests.items[0].action, REQUEST_END);
    cr_assert_str_eq(policy->requests.items[0].fields.items[0].value, "x");
    cr_assert(policy_uses_secret(policy, "s") && policy_uses_secret(policy, "pw"));
    cr_assert_not(policy_uses_secret(policy, "u"));
}

Test(policy, a_reference_keeps_it_and_its_document) {
    const struct policy *first = parse("{'name': 'kept'}");
    AUTO_POLICY const struct policy *second = policy_ref(first);
    policy_unref(first);
    cr_assert_str_eq(second->name, "kept");
    cr_assert_str_eq(json_text_at(second->document, "name"), "kept");
}
