/* A policy that passes, passes again unchanged after it was stored and read, and everything that a
 * session builds from it can be built. A refusal says why. */
#include "identity/net/proxy.h"
#include "identity/policy/policy.h"
#include "identity/requests/request_rules.h"
#include "tests/fuzz/fuzz.h"

static void check_usable(const json_t *policy) {
    static const char *const lists[] = {"egress.allow", "egress.deny", "cookies.keep"};
    struct error err;
    for (size_t i = 0; i < COUNT(lists); i++) {
        struct host_list list;
        assert(host_list_init(&list, json_at(policy, lists[i]), &err));
        host_list_clear(&list);
    }
    struct request_rules *rules = request_rules_new(policy, &err);
    json_auto_t *settings = policy_launch_settings(policy, NULL);
    assert(rules && settings);
    request_rules_free(rules);
    size_t index;
    json_t *entry;
    json_array_foreach (json_at(policy, "egress.proxies"), index, entry) {
        struct proxy proxy;
        assert(proxy_parse(json_span(json_at(entry, "server")), &proxy, &err));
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
