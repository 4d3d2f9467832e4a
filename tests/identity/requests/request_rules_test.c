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

static json_t *clues_of(const char *list) {
    AUTO_POLICY const struct policy *policy = policy_with(list);
    struct error err;
    struct request_rules *rules = request_rules_new(&policy->requests, &err);
    json_t *clues = request_rules_clues(rules);
    request_rules_free(rules);
    return clues;
}

static bool has_clue(json_t *clues, const char *url) {
    const char *clue;
    json_t *present;
    json_object_foreach (clues, clue, present)
        if (strstr(url, clue))
            return true;
    return false;
}

Test(request_rules, every_url_that_is_refused_has_a_clue) {
    static const char *const pieces[] = {"/",  "/",  "pay", "PaY", "p",  "ay", "%70",
                                         "..", ";x", "\\",  "%2F", "me", ".",  "%25"};
    const char *rules = "[{'url': 'shop.test/pay', 'action': 'block'},"
                        " {'url': 'shop.test/*/Payme*', 'action': 'flag'}]";
    json_auto_t *clues = clues_of(rules);
    uint32_t seed = 21;
    int refused = 0, unpaused = 0;
    for (int round = 0; round < 2000; round++) {
        char url[128] = "http://shop.test/";
        for (uint32_t count = 1 + unit_random(&seed) % 5; count--;)
            snprintf(url + strlen(url), 8, "%s", pieces[unit_random(&seed) % COUNT(pieces)]);
        bool is_allowed = allows(rules, "GET", url);
        cr_assert(is_allowed || has_clue(clues, url), "%s", url);
        refused += !is_allowed;
        unpaused += !has_clue(clues, url);
    }
    cr_assert(refused > 50 && unpaused > 50, "%d and %d", refused, unpaused);
}

Test(request_rules, a_rule_without_a_word_or_that_sleeps_needs_every_request) {
    json_auto_t *by_host = clues_of("[{'url': '*.tracker.test', 'action': 'block'}]");
    cr_assert(has_clue(by_host, "http://a.tracker.test/") && !has_clue(by_host, "http://a.test/"));
    cr_assert_null(clues_of("[{'url': '127.0.0.1/v1', 'action': 'block'}]"));
    cr_assert_null(clues_of("[{'url': '[abcd::1]', 'action': 'block'}]"));
    cr_assert_null(clues_of("[{'url': '*', 'methods': ['POST'], 'action': 'block'}]"));
    cr_assert_null(clues_of("[{'url': 'a.test/pay', 'after': ['b.test'], 'action': 'block'}]"));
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

static struct request_verdict judge_plain(const char *list, const char *method, const char *url) {
    return judge(list, json_pack("{ss ss}", "method", method, "url", url));
}

Test(request_rules, the_first_match_wins_and_no_match_allows) {
    const char *rules =
        "[{'url': 'a.test/pay', 'action': 'approve'}, {'url': 'a.test/p*', 'action': 'end'}]";
    struct request_verdict verdict = judge_plain(rules, "GET", "https://a.test/pay");
    cr_assert(verdict.action == REQUEST_APPROVE && verdict.rule == 0);
    verdict = judge_plain(rules, "GET", "https://a.test/purge");
    cr_assert(verdict.action == REQUEST_END && verdict.rule == 1);
    verdict = judge_plain(rules, "GET", "https://a.test/");
    cr_assert(verdict.action == REQUEST_ALLOW && verdict.rule == -1);
}

Test(request_rules, a_scheme_port_or_path_that_is_left_out_means_any) {
    const char *wide = "[{'url': '*.a.test', 'action': 'block'}]";
    const char *narrow = "[{'url': 'https://a.test:8443/x', 'action': 'block'}]";
    cr_assert_not(allows(wide, "PUT", "http://x.a.test:81/any/path"));
    cr_assert(allows(wide, "PUT", "http://b.test/"));
    cr_assert_not(allows(narrow, "GET", "https://a.test:8443/x"));
    cr_assert(allows(narrow, "GET", "http://a.test:8443/x"));
    cr_assert(allows(narrow, "GET", "https://a.test/x"));
    cr_assert(allows(narrow, "GET", "https://a.test:8443/y"));
}

Test(request_rules, head_is_judged_as_get_and_a_header_as_the_method_that_it_names) {
    const char *rules = "[{'methods': ['get'], 'url': 'a.test', 'action': 'approve'},"
                        " {'methods': ['DELETE'], 'url': 'a.test', 'action': 'end'}]";
    cr_assert_eq(judge_plain(rules, "HEAD", "http://a.test/").action, REQUEST_APPROVE);
    cr_assert_eq(judge_plain(rules, "POST", "http://a.test/").action, REQUEST_ALLOW);
    struct request_verdict strictest =
        judge(rules, unit_json("{'method': 'GET', 'url': 'http://a.test/',"
                               " 'headers': {'X-HTTP-Method-Override': ' delete'}}"));
    cr_assert(strictest.action == REQUEST_END && strictest.rule == 1);
}

Test(request_rules, a_rule_matches_only_if_all_of_its_fields_do) {
    const char *rules = "[{'url': 'a.test', 'fields': {'a': '1', 'b': 'true'}, 'action': 'block'}]";
    cr_assert(allows(rules, "GET", "http://a.test/?a=1"));
    cr_assert_not(
        allows_body(rules, "POST", "http://a.test/?a=1", "application/json", "{\"b\": true}"));
}

Test(request_rules, an_unreadable_body_matches_every_refusal_and_no_permission) {
    const char *permission = "[{'url': 'a.test', 'fields': {'do': 'save'}, 'action': 'allow'},"
                             " {'url': 'a.test', 'action': 'block'}]";
    const char *refusal = "[{'url': 'a.test', 'fields': {'do': 'drop'}, 'action': 'block'}]";
    const char *compressed =
        "{'method': 'POST', 'url': 'http://a.test/?do=save', 'headers':"
        " {'Content-Encoding': 'gzip'}, 'postDataEntries': [{'bytes': 'eA=='}]}";
    cr_assert_eq(judge(permission, unit_json(compressed)).action, REQUEST_BLOCK);
    cr_assert_eq(judge(refusal, unit_json(compressed)).action, REQUEST_BLOCK);
    cr_assert(allows(permission, "POST", "http://a.test/?do=save"));
}

enum websocket { UNASKED, PERMITTED, REFUSED };

static enum websocket websocket_to(const char *list, const char *path) {
    AUTO_POLICY const struct policy *policy = policy_with(list);
    struct error err;
    struct host host;
    struct request_rules *rules = request_rules_new(&policy->requests, &err);
    cr_assert(rules && host_parse(SPAN("a.test"), &host, &err));
    bool is_limited = request_rules_limit_websockets(rules, &host, 443);
    enum request_action action =
        request_rules_judge_websocket(rules, &host, 443, span_of(path)).action;
    request_rules_free(rules);
    if (action == REQUEST_ALLOW)
        return is_limited ? PERMITTED : UNASKED;
    cr_assert(is_limited && action == REQUEST_BLOCK);
    return REFUSED;
}

#define APPROVE_API \
    "{'methods': ['POST'], 'url': 'a.test/api/*', 'fields': {'a': 'b'}, 'action': 'approve'}"

Test(request_rules, any_refusal_at_its_path_refuses_a_websocket_unless_a_rule_permits_that) {
    cr_assert_eq(websocket_to("[" APPROVE_API "]", "/api/live"), REFUSED);
    cr_assert_eq(websocket_to("[" APPROVE_API "]", "/chat"), PERMITTED);
    cr_assert_eq(websocket_to("[{'url': 'wss://a.test/api/live', 'action': 'allow'}, " APPROVE_API
                              "]",
                              "/api/live"),
                 PERMITTED);
    cr_assert_eq(
        websocket_to("[{'methods': ['GET'], 'url': 'a.test', 'action': 'allow'}, " APPROVE_API "]",
                     "/api/live"),
        REFUSED);
    cr_assert_eq(websocket_to("[{'url': 'https://a.test', 'action': 'allow'}, " APPROVE_API "]",
                              "/api/live"),
                 REFUSED);
    cr_assert_eq(websocket_to("[{'url': 'b.test', 'action': 'block'}]", "/api/live"), UNASKED);
}

Test(request_rules, a_rule_that_cannot_be_enforced_is_refused_with_its_remedy) {
    const char *const cases[][2] = {
        {"{'url': 'a.test/x?do=admin', 'action': 'block'}", "in the rule's \"fields\""},
        {"{'url': 'ftp://a.test', 'action': 'block'}", "the scheme may be"},
        {"{'methods': ['GET, POST'], 'url': 'a.test', 'action': 'block'}", "write one method"},
        {"{'url': 'a.test', 'action': 'deny'}", "use one of \"allow\""},
        {"{'url': 'a.test'}", "\"action\" is missing"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *document =
            json_pack("{ss s[o]}", "name", "a", "requests", unit_json(cases[i][0]));
        struct error err;
        cr_assert_null(policy_parse(document, &err), "%s", cases[i][0]);
        assert_contains(err.message, cases[i][1]);
    }
}

Test(request_rules, a_flag_marks_widely_and_permits_narrowly) {
    const char *rules = "[{'url': 'a.test/*/send', 'action': 'flag'},"
                        " {'url': 'a.test/admin/*', 'action': 'block'}]";
    cr_assert_eq(judge_plain(rules, "GET", "http://a.test/admin/send").action, REQUEST_FLAG);
    cr_assert_eq(judge_plain(rules, "GET", "http://a.test/x/y/send").action, REQUEST_FLAG);
    cr_assert_eq(judge_plain(rules, "GET", "http://a.test/admin/y/send").action, REQUEST_BLOCK);
}

Test(request_rules, a_host_is_refused_whole_only_once_its_rule_is_awake) {
    AUTO_POLICY const struct policy *policy =
        policy_with("[{'url': 'part.test/ok', 'action': 'approve'},"
                    " {'after': ['*.mail.test:443'], 'url': '*/*', 'action': 'block'}]");
    struct error err;
    struct request_rules *rules = request_rules_new(&policy->requests, &err);
    struct host mail, other, part;
    cr_assert(host_parse(SPAN("eu.mail.test"), &mail, &err) &&
              host_parse(SPAN("other.test"), &other, &err) &&
              host_parse(SPAN("part.test"), &part, &err));
    cr_assert_eq(request_rules_judge_host(rules, &other, 443).action, REQUEST_ALLOW);
    cr_assert_not(request_rules_limit_websockets(rules, &other, 443));
    cr_assert_eq(request_rules_find_waiting(rules, &mail, 80), -1);
    cr_assert_eq(request_rules_find_waiting(rules, &mail, 443), 1);
    request_rules_wake(rules, 1);
    cr_assert_eq(request_rules_find_waiting(rules, &mail, 443), -1);
    cr_assert_eq(request_rules_judge_host(rules, &other, 443).rule, 1);
    cr_assert_eq(request_rules_judge_host(rules, &part, 443).action, REQUEST_ALLOW);
    cr_assert(request_rules_limit_websockets(rules, &other, 443));
    request_rules_free(rules);
}
