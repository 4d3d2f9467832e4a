/* Three lines: a pattern, a host and a path. A canonical form reads back as itself, and matches
 * what the typed form matches. A name never matches across a label. A rule that blocks a path also
 * blocks it however a request dresses it up. */
#include "base/url.h"
#include "identity/requests/request_rules.h"
#include "tests/fuzz/fuzz.h"

static void check_host(const struct host *host) {
    struct host again;
    struct host_pattern pattern;
    struct error err;
    assert(host_parse(span_of(host_format(host, 0).text), &again, &err));
    assert(text_equals(again.name, host->name) && again.is_address == host->is_address);
    assert(!host->name[strspn(host->name, "abcdefghijklmnopqrstuvwxyz0123456789-_.:")]);
    assert(host_pattern_parse(span_of(host_format(host, 443).text), &pattern, &err));
    assert(host_pattern_matches(&pattern, host, 443) && !host_pattern_matches(&pattern, host, 80));
}

static void check_pattern(struct span typed, const struct host *host) {
    struct host_pattern pattern, again;
    struct error err = {0};
    if (!host_pattern_parse(typed, &pattern, &err)) {
        fuzz_check_error(&err);
        return;
    }
    struct host_text canonical = host_pattern_format(&pattern);
    assert(host_pattern_parse(span_of(canonical.text), &again, &err));
    assert(again.kind == pattern.kind && again.port == pattern.port);
    assert(text_equals(host_pattern_format(&again).text, canonical.text));
    assert(pattern.kind != HOST_ANY || fuzz_holds(typed, "*"));
    int port = pattern.port ? pattern.port : 80;
    bool matches = host_pattern_matches(&pattern, host, port);
    assert(matches == host_pattern_matches(&again, host, port));
    AUTO_FREE char *ending = memory_format(".%s", pattern.host.name);
    if (pattern.kind == HOST_EXACT || pattern.kind == HOST_SUBDOMAINS)
        assert(matches == (text_equals(host->name, pattern.host.name) ||
                           (pattern.kind == HOST_SUBDOMAINS && text_ends(host->name, ending))));
}

/* Takes `rule` and `url`. */
static enum request_action judge(json_t *rule, json_t *url) {
    struct error err;
    json_auto_t *pattern = rule;
    struct request_rule blocked = {.url = json_string_value(pattern), .action = REQUEST_BLOCK};
    struct request_rule_list list = {&blocked, 1};
    json_auto_t *request = json_pack("{so ss}", "url", url, "method", "GET");
    struct request_rules *rules = request_rules_new(&list, &err);
    assert(rules && request);
    enum request_action action =
        request_rules_judge(rules, request, &(struct request_body){0}).action;
    request_rules_free(rules);
    return action;
}

static void check_rule(struct span typed, const struct host *host, const char *path) {
    struct error err;
    json_auto_t *rule = json_stringn(typed.data, typed.len), *canonical = json_copy(rule);
    json_auto_t *url = json_sprintf("https://%s/%s", host_format(host, 0).text, path);
    if (!rule || !url || memchr(typed.data, 0, typed.len) ||
        !request_rules_check_url(canonical, &err))
        return;
    json_auto_t *again = json_copy(canonical);
    assert(request_rules_check_url(again, &err) && json_equal(again, canonical));
    assert(judge(json_incref(rule), json_incref(url)) ==
           judge(json_incref(canonical), json_incref(url)));
}

static void check_disguises(const char *path) {
    static const char *const before[] = {"", "./", "x/../", "/", "%2e/", "x\\..\\", ";a/"};
    json_auto_t *rule = json_sprintf("app.test/%s", path);
    if (!rule || strpbrk(path, "?#{<:") ||
        span_trim(json_span(rule)).len != json_string_length(rule))
        return;
    for (size_t i = 0; i < COUNT(before); i++)
        assert(judge(json_incref(rule), json_sprintf("http://APP.test./%s%s?q", before[i], path)) ==
               REQUEST_BLOCK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span rest = fuzz_input(data, size), typed = span_cut(&rest, '\n');
    struct host host;
    struct error err;
    if (host_parse(span_cut(&rest, '\n'), &host, &err))
        check_host(&host);
    else
        host = (struct host){.name = "app.test"};
    AUTO_FREE char *path = fuzz_text(rest);
    check_pattern(typed, &host);
    check_rule(typed, &host, path);
    check_disguises(path);
    return 0;
}
