#include "identity/policy/policy.h"
#include "identity/requests/request_rules.h"
#include "tests/support/unit.h"

static const struct policy *policy_with(const char *list) {
    json_auto_t *document = json_pack("{ss so}", "name", "a", "requests", unit_json(list));
    struct error err;
    const struct policy *policy = policy_parse(document, &err);
    cr_assert(policy, "%s", err.message);
    return policy;
}

/* Takes `request`. */
static struct request_verdict judge(const char *list, json_t *request) {
    AUTO_POLICY const struct policy *policy = policy_with(list);
    AUTO_BODY struct request_body body = {0};
    struct error err;
    struct request_rules *rules = request_rules_new(&policy->requests, &err);
    cr_assert(rules && request_body_read(request, &body, &err), "%s", err.message);
    struct request_verdict verdict = request_rules_judge(rules, request, &body);
    request_rules_free(rules);
    json_decref(request);
    return verdict;
}

static bool allows_body(const char *list, const char *method, const char *url, const char *type,
                        const char *content) {
    json_t *request =
        json_pack("{ss ss s{ss} s[{so}]}", "method", method, "url", url, "headers", "Content-Type",
                  type, "postDataEntries", "bytes", json_base64(content, strlen(content)));
    return judge(list, request).action == REQUEST_ALLOW;
}

static bool allows(const char *list, const char *method, const char *url) {
    return allows_body(list, method, url, "", "");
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

static bool matches(const char *action, const char *pattern, const char *path) {
    bool is_allow = strcmp(action, "allow") == 0;
    AUTO_FREE char *url = memory_format("http://a.test%s", path);
    AUTO_FREE char *rules =
        memory_format("[{'url': 'a.test%s', 'action': '%s'}, {'url': 'a.test', 'action': '%s'}]",
                      pattern, action, is_allow ? "block" : "allow");
    return allows(rules, "POST", url) == is_allow;
}

Test(request_rules, an_inner_star_crosses_a_slash_only_in_a_rule_that_refuses) {
    static const struct {
        const char *pattern, *path;
        bool allow, block;
    } cases[] = {
        {"/*/*/issues/*/comments", "/o/r/issues/1/comments", true, true},
        {"/*/*/issues/*/comments", "/o/r/_new/main/issues/1/comments", false, true},
        {"/*/*/issues/*/comments", "/o/r%2F_new%2Fmain/issues/1/comments", false, true},
        {"/**/comments", "/o/r/issues/1/comments", true, true},
        {"/o/*", "/o/r/issues", true, true},
        {"/o/*.json", "/o/r/a.json", false, true},
        {"/{owner}/:repo/<id>", "/o/r/1", true, true},
        {"/{owner}/:repo", "/o/r/1", false, false},
        {"/{owner}/x", "//x", false, false},
        {"/raw/{path...}/x", "/raw/a/b/x", true, true},
        {"/v1/job:cancel", "/v1/jobs", false, false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        cr_assert_eq(matches("allow", cases[i].pattern, cases[i].path), cases[i].allow, "%zu", i);
        cr_assert_eq(matches("block", cases[i].pattern, cases[i].path), cases[i].block, "%zu", i);
        cr_assert_eq(matches("approve", cases[i].pattern, cases[i].path), cases[i].block, "%zu", i);
    }
}

#define FORM "application/x-www-form-urlencoded"
#define PARTS "multipart/form-data; boundary=XX"
#define PART(head, value) "--XX\r\nContent-Disposition: form-data; " head "\r\n\r\n" value "\r\n"

Test(request_rules, a_refused_field_is_found_however_it_is_written) {
    const char *rules = "[{'url': 'a.test', 'fields': {'status': 'close'}, 'action': 'block'}]";
    const char *const refused[][2] = {
        {FORM, "a=1&status=close"},
        {FORM, "status=open&%73tatus=+CLOSE"},
        {FORM, "a=1;status=close"},
        {FORM, "issue[status]=close"},
        {FORM, "status[close]=1"},
        {FORM "; charset=ibm037", "x"},
        {"application/json", "{\"issue\": [{\"Status\": \"cl\\u006fse\"}]}"},
        {"text/plain", "{\"status\": \"close\", \"status\": \"open\"}"},
        {PARTS, PART("name=\"status\"", "close") "--XX--"},
        {PARTS, PART("name=\"st\\atus\"", "close") "--XX--"},
        {PARTS, PART("name*=utf-8''status", "close") "--XX--"},
        {PARTS, PART("name=\"status\"\r\nContent-Transfer-Encoding: quoted-printable",
                     "=63lose") "--XX--"},
        {PARTS, PART("name=\"a\"",
                     "\n--XX\nContent-Disposition: form-data; name=status\n\nclose") "--XX--"},
    };
    const char *const allowed[][2] = {
        {FORM, "content=status%3Dclose&status="},
        {"application/json", "{\"content\": \"status=close\", \"statuses\": \"close\"}"},
        {PARTS, PART("name=\"content\"", "status=close") "--XX--\r\n"},
    };
    for (size_t i = 0; i < COUNT(refused); i++)
        cr_assert_not(allows_body(rules, "POST", "http://a.test/", refused[i][0], refused[i][1]),
                      "%s", refused[i][1]);
    for (size_t i = 0; i < COUNT(allowed); i++)
        cr_assert(allows_body(rules, "POST", "http://a.test/", allowed[i][0], allowed[i][1]), "%s",
                  allowed[i][1]);
    cr_assert_not(allows(rules, "GET", "http://a.test/?status=close"));
}

Test(request_rules, a_rule_allows_by_a_field_only_if_every_copy_agrees) {
    const char *rules = "[{'url': 'a.test', 'fields': {'do': 'sa*'}, 'action': 'allow'},"
                        " {'url': 'a.test', 'action': 'block'}]";
    cr_assert(allows_body(rules, "POST", "http://a.test/", FORM, "do=save"));
    cr_assert_not(allows_body(rules, "POST", "http://a.test/", FORM, "id=1") ||
                  allows_body(rules, "POST", "http://a.test/?do=admin", FORM, "do=save") ||
                  allows_body(rules, "POST", "http://a.test/", FORM, "do=save&do[admin]=1"));
}

Test(request_rules, a_method_in_the_body_counts) {
    const char *rules = "[{'methods': ['DELETE'], 'url': 'a.test', 'action': 'block'}]";
    const char *url = "http://a.test/x";
    cr_assert_not(allows_body(rules, "POST", url, FORM, "a=1&_method=delete"));
    cr_assert_not(allows_body(rules, "POST", url, "application/json", "{\"_method\":\"DELETE\"}"));
    cr_assert_not(
        allows_body(rules, "POST", url, PARTS, PART("name=\"_method\"", "delete") "--XX--"));
    cr_assert(allows_body(rules, "POST", url, FORM, "payment_method=delete&_method=put"));
    cr_assert(allows_body(rules, "POST", url, "application/json", "{}\n{}"));
}
