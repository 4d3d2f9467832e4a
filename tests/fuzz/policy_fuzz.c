/* A policy that passes, passes again unchanged after it was stored and read, and everything that a
 * session builds from it can be built. A refusal says why. */
#include "identity/net/proxy.h"
#include "identity/policy/policy.h"
#include "identity/requests/request_rules.h"
#include "orchestrator/wire/launch_plan.h"
#include "tests/fuzz/fuzz.h"

static void check_usable(json_t *document) {
    AUTO_POLICY const struct policy *policy = policy_new(document);
    const struct text_list lists[] = {policy->egress.allow, policy->egress.deny,
                                      policy->cookies.keep};
    struct error err;
    for (size_t i = 0; i < COUNT(lists); i++) {
        struct host_list list;
        assert(host_list_init(&list, &lists[i], &err));
        host_list_clear(&list);
    }
    struct request_rules *rules = request_rules_new(&policy->requests, &err);
    assert(rules);
    request_rules_free(rules);
    AUTO_LAUNCH_SETTINGS struct launch_settings settings;
    launch_settings_init(&settings, policy, NULL);
    assert(text_equals(settings.timezone, policy->browser.timezone));
    assert(text_equals(settings.locale, policy->browser.locale ?: ""));
    assert(text_equals(settings.user_agent, policy->browser.user_agent ?: ""));
    for (size_t i = 0; i < policy->egress.proxies.count; i++) {
        struct proxy proxy;
        assert(proxy_parse(span_of(policy->egress.proxies.items[i].server), &proxy, &err));
        assert(!proxy.username[0] && !proxy.password[0]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error err = {0};
    json_auto_t *policy = json_read_document(fuzz_input(data, size), &err);
    json_auto_t *secrets = proxy_take_credentials(policy);
    if (!policy || !policy_check(policy, &err)) {
        fuzz_check_error(&err);
        return 0;
    }
    check_usable(policy);
    AUTO_FREE char *stored = json_pretty(policy);
    json_auto_t *again = json_read_document(span_of(stored), &err);
    json_auto_t *more_secrets = proxy_take_credentials(again);
    assert(again && !json_object_size(more_secrets));
    assert(policy_check(again, &err) && json_equal(policy, again));
    return 0;
}
