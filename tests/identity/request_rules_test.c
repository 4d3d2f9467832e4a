#include "identity/request_rules.h"
#include "tests/support/unit.h"

static bool allows(const char *list, const char *method, const char *url) {
    json_auto_t *policy = json_pack("{so}", "requests", unit_json(list));
    json_auto_t *request = json_pack("{ss ss}", "method", method, "url", url);
    struct error err;
    struct request_rules *rules = request_rules_new(policy, &err);
    cr_assert(rules, "%s", err.message);
    bool allowed = request_rules_judge(rules, request).action == REQUEST_ALLOW;
    request_rules_free(rules);
    return allowed;
}

Test(request_rules, a_blocked_path_is_blocked_in_every_spelling) {
    const char *rules = "[{'methods': ['POST'], 'url': 'pay.test/transfer', 'action': 'block'}]";
    const char *const paths[] = {"./transfer",    ":81/transfer?x",     "/x/../%74ransfer",
                                 "//Transfer/",   "/transfer;v=1",      "/x%2F..%2Ftransfer",
                                 "/%2574ransfer", "/x%5c..%5ctransfer", "/../transfer"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        AUTO_FREE char *url = memory_format("http://pay.test%s", paths[i]);
        cr_assert_not(allows(rules, "post", url), "%s", url);
        cr_assert(allows(rules, "GET", url), "%s", url);
    }
    cr_assert(allows(rules, "POST", "http://pay.test/transfers") &&
              allows(rules, "POST", "http://x.pay.test/transfer"));
    cr_assert_not(allows(rules, "GET", "http://pay.test/transfer?%5Fmethod=post"));
}

Test(request_rules, an_allowed_path_is_no_way_to_another) {
    const char *rules = "[{'url': 'https://a.test/public/*', 'action': 'allow'}, {'url': 'a.test', "
                        "'action': 'block'}]";
    cr_assert(allows(rules, "GET", "https://a.test/public/a/b") &&
              allows(rules, "GET", "https://a.test/public/"));
    cr_assert_not(allows(rules, "GET", "http://a.test/public/a") ||
                  allows(rules, "GET", "https://a.test/") ||
                  allows(rules, "GET", "https://a.test/public/..%2fadmin") ||
                  allows(rules, "GET", "https://a.test/PUBLIC/a"));
}
