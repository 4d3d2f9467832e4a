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

Test(policy, rules_do_not_split_the_pool_but_launch_settings_do) {
    json_auto_t *plain = policy_default(),
                *narrow = unit_json("{'name': 'a', 'browser': {'engine': 'shell'}}");
    json_auto_t *viewport = unit_json("{'width': 800, 'height': 600}");
    json_auto_t *first = policy_launch_settings(plain, NULL),
                *second = policy_launch_settings(narrow, NULL);
    json_auto_t *third = policy_launch_settings(plain, viewport);
    cr_assert(json_equal(first, second) && !json_equal(first, third));
}
