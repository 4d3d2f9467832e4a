#include "orchestrator/wire/launch_plan.h"
#include "tests/support/unit.h"

/* Takes `document`. */
static struct launch_settings settings_of(json_t *document, const struct viewport *viewport) {
    AUTO_POLICY const struct policy *policy = policy_new(document);
    struct launch_settings settings;
    launch_settings_init(&settings, policy, viewport);
    json_decref(document);
    return settings;
}

static bool shares_default_browser(const char *policy, const struct viewport *viewport) {
    AUTO_LAUNCH_SETTINGS struct launch_settings plain = settings_of(policy_default(), NULL);
    AUTO_LAUNCH_SETTINGS struct launch_settings other = settings_of(unit_json(policy), viewport);
    return launch_settings_equal(&plain, &other);
}

Test(launch_plan, rules_do_not_split_the_pool_but_launch_settings_do) {
    const char *const different[] = {
        "{'browser': {'engine': 'full'}}",         "{'browser': {'locale': 'de'}}",
        "{'browser': {'timezone': 'Asia/Tokyo'}}", "{'browser': {'userAgent': 'x'}}",
        "{'browser': {'webgl': false}}",           "{'browser': {'caCertificates': ['x']}}",
        "{'recording': {'video': false}}",
    };
    cr_assert(shares_default_browser("{'name': 'a', 'browser': {'engine': 'shell'}}", NULL));
    cr_assert_not(shares_default_browser("{}", &(struct viewport){800, 600}));
    for (size_t i = 0; i < COUNT(different); i++)
        cr_assert_not(shares_default_browser(different[i], NULL), "%s", different[i]);
}

Test(launch_plan, a_browser_with_extensions_or_site_data_serves_nobody_else) {
    json_auto_t *records =
        unit_json("[{'name': 'e', 'sha256': '00', 'permissions': ['debugger']}]");
    struct launch_settings a = {0}, b = {0};
    struct error err;
    cr_assert(launch_settings_add_extensions(&a, "alice", records, &err));
    cr_assert(launch_settings_add_extensions(&b, "bob", records, &err));
    cr_assert(a.extensions[0].uses_debugger && !launch_settings_equal(&a, &b));
    a.has_profile = true;
    a.profile = (struct launch_profile){"alice", "work", 3, {"ab"}};
    b = a;
    cr_assert(launch_settings_equal(&a, &b));
    b.profile.version++;
    cr_assert_not(launch_settings_equal(&a, &b));
    b = a;
    b.profile.site_id.hex[0] = 'c';
    cr_assert_not(launch_settings_equal(&a, &b));
    b = a;
    b.extensions[0].drive = true;
    cr_assert_not(launch_settings_equal(&a, &b));
}

Test(launch_plan, reads_and_writes_the_json_of_the_launch_message) {
    json_auto_t *given = unit_json(
        "{'engine': 'full', 'width': 800, 'height': 600, 'locale': 'de', 'userAgent': 'x',"
        " 'timezone': 'UTC', 'video': false, 'webgl': true, 'caCertificates': ['pem'],"
        " 'identity': 'a', 'extensions': [{'name': 'e', 'sha256': '00', 'title': 'E',"
        " 'version': '1', 'drive': true, 'worker': false, 'ruleSets': true, 'descriptor': 5}],"
        " 'profile': {'identity': 'a', 'context': 'c', 'version': 2, 'siteId': 'ab'},"
        " 'bubblewrap': '/b', 'chromium': '/c', 'certutil': '/u', 'uid': 4000000000,"
        " 'isolation': 'vm', 'vm': {'memoryMb': 2048, 'qemu': '/q', 'kernel': '/k',"
        " 'modules': '/m', 'kvmGroup': 36, 'emulated': true},"
        " 'mergeMemory': true, 'connectToken': 't', 'memoryEvents': 6, 'safeguards': false}");
    struct error err;
    AUTO_LAUNCH_PLAN struct launch_plan keyless, plan;
    cr_assert_not(launch_plan_from_json(given, &keyless, &err));
    json_put(given, "profile.siteKey", vault_key_to_json(&(struct vault_key){.key = {7}}));
    cr_assert(launch_plan_from_json(given, &plan, &err), "%s", err.message);
    cr_assert(plan.uid == 4000000000 && plan.settings.profile.site_key.key[0] == 7);
    json_auto_t *written = launch_plan_to_json(&plan);
    cr_assert(json_equal(given, written));
}
