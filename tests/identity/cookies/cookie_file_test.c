#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_file.h"
#include "identity/cookies/cookie_filter.h"
#include "tests/support/unit.h"

#define NOW 1800000000

static const struct text_list keep_all;

static bool check_file(void *count, const struct file_entry *entry, struct error *err) {
    AUTO_BYTES struct bytes text = {.limit = MIB};
    json_auto_t *expected = json_load_file("tests/inputs/cookies.expected.json", 0, NULL);
    cr_assert(file_read(entry->dir_fd, entry->name, &text, err));
    json_auto_t *result = cookie_file_read(bytes_span(&text), &keep_all, NOW, err);
    cr_assert(result, "%s: %s", entry->name, err->message);
    json_t *cookies = json_at(result, "cookies");
    for (size_t i = 0; i < json_array_size(cookies); i++)
        json_object_del(json_array_get(cookies, i), "sameSite");
    cr_assert(json_equal(cookies, expected), "%s: %s", entry->name, json_compact(result));
    return ++*(int *)count;
}

Test(cookie_file, every_tool_s_form_gives_the_same_jar) {
    AUTO_FD int folder = open("tests/inputs/cookies", O_RDONLY | O_DIRECTORY);
    struct error err;
    int count = 0;
    cr_assert(file_walk(folder, 1, check_file, &count, &err));
    cr_assert_eq(count, 10);
}

Test(cookie_file, a_bad_cookie_in_json_is_named_by_its_line) {
    struct error err;
    json_auto_t *result = cookie_file_read(
        SPAN("{\"origins\": [{}], \"cookies\": [\n{\"name\": \"a\", \"value\": \"[,\\\"\", "
             "\"domain\": \"a.test\"},\n\n"
             "{\"name\": \"__Host-b\", \"value\": \"MARKER\",\n\"domain\": \"a.test\"}]}"),
        &keep_all, NOW, &err);
    AUTO_FREE char *skipped = json_compact(json_array_get(json_at(result, "skipped"), 0));
    assert_contains(skipped, "\"line\":4,\"name\":\"__Host-b\"");
    cr_assert_null(strstr(skipped, "MARKER"));
}

Test(cookie_file, a_port_is_dropped_only_where_it_is_one) {
    const char *const cases[][2] = {{"a.test:8443", "a.test"}, {"127.0.0.1:3000", "127.0.0.1"},
                                    {"[::1]:3000", "[::1]"},   {"::1", "[::1]"},
                                    {"a.test:http", NULL},     {"a.test:70000", NULL}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        AUTO_FREE char *line = memory_format("%s\tFALSE\t/\tFALSE\t0\tn\tv\n", cases[i][0]);
        json_auto_t *result = cookie_file_read(span_of(line), &keep_all, NOW, &err);
        const char *got = json_text_at(json_array_get(json_at(result, "cookies"), 0), "domain");
        cr_assert(cases[i][1] ? text_equals(got, cases[i][1]) : !got, "%s gave %s", cases[i][0],
                  got);
    }
}

Test(cookie_file, databases_are_taken_and_a_malformed_one_is_named) {
    json_auto_t *state = unit_json(
        "{'origins': [{'origin': 'https://a.test:443', 'indexedDB': [{'name': 'a', 'version': 1, "
        "'stores': []}, {'name': 'b', 'version': 1, 'stores': [{'name': 's', 'records': "
        "[1]}]}]}]}");
    json_auto_t *expected = unit_json("[{'origin': 'https://a.test', 'localStorage': [], "
                                      "'indexedDB': [{'name': 'a', 'version': 1, 'stores': []}]}]");
    AUTO_FREE char *text = json_compact(state);
    struct error err;
    json_auto_t *result = cookie_file_read(span_of(text), &keep_all, NOW, &err);
    cr_assert(json_equal(json_at(result, "origins"), expected));
    cr_assert_eq(json_array_size(json_at(result, "skipped")), 1);
}

Test(cookie_file, a_file_without_cookies_is_an_error) {
    const char *const texts[] = {
        "",          "# Netscape HTTP Cookie File\n", "[]", "{\"cookies\": []}", "sid=MARKER; a=b",
        "[{\"MARKER"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        struct error err;
        cr_assert_null(cookie_file_read(span_of(texts[i]), &keep_all, NOW, &err), "%s", texts[i]);
        cr_assert_null(strstr(err.message, "MARKER"));
    }
}

Test(cookie, odd_fields_are_read_as_meant) {
    const char *const cases[][3] = {
        {"{'expires': null}", "expires", "-1"},
        {"{'expires': '', 'expiry': 0}", "expires", "-1"},
        {"{'expirationDate': '2033-05-18T03:33:20Z'}", "expires", "2000000000"},
        {"{'name': ' n '}", "name", "\"n\""},
        {"{'sameSite': ' STRICT'}", "sameSite", "\"Strict\""},
        {"{'sameSite': 'no_restriction', 'secure': true}", "sameSite", "\"None\""},
        {"{'sameSite': 'None'}", "sameSite", "null"},
        {"{'sameSite': 'unspecified'}", "sameSite", "null"},
        {"{'hostOnly': false}", "domain", "\".a.test\""},
        {"{'secure': true, 'partitionKey': 'https://b.test'}", "partitionKey.hasCrossSiteAncestor",
         "true"},
        {"{'secure': true, 'partitionKey': {'topLevelSite': 'https://a.test'}}",
         "partitionKey.hasCrossSiteAncestor", "false"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *given = unit_json("{'name': 'n', 'value': 'v', 'domain': 'A.test'}");
        struct error err;
        json_object_update_new(given, unit_json(cases[i][0]));
        json_auto_t *cookie = cookie_normalise(given, &err);
        AUTO_FREE char *got = json_compact(json_at(cookie, cases[i][1]));
        cr_assert(cookie && text_equals(got, cases[i][2]), "%s gave %s", cases[i][0], got);
    }
}

Test(cookie_filter, http_only_cookies_are_left_out_and_others_stay) {
    json_auto_t *event =
        unit_json("{'headers': {'Set-Cookie': 'a=X; HttpOnly\\nb=httponly; Path=/'}, "
                  "'headersText': 'HTTP/1.1 200\\nset-cookie: a=X;httponly',"
                  " 'blockedCookies': [{'cookieLine': 'a=X; HTTPONLY=1'}], 'responseHeaders': "
                  "[{'name': 'set-cookie', 'value': 'a=X; HttpOnly'}],"
                  " 'request': {'headers': {'cookie': 'a=X'}}, 'cookies': [{'httpOnly': true}, "
                  "{'name': 'cookie', 'value': 'v', 'httpOnly': false}]}");
    json_auto_t *expected =
        unit_json("{'headers': {'Set-Cookie': 'b=httponly; Path=/'}, 'headersText': 'HTTP/1.1 "
                  "200', 'blockedCookies': [], 'responseHeaders': [],"
                  " 'request': {'headers': {}}, 'cookies': [{'name': 'cookie', 'value': 'v', "
                  "'httpOnly': false}]}");
    cookie_filter_apply(event);
    cr_assert(json_equal(event, expected), "%s", json_compact(event));
}
