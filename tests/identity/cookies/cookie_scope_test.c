#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_scope.h"
#include "tests/support/unit.h"

static bool header_meets(const char *header, const char *host, const char *stored) {
    json_auto_t *scope = cookie_scope_of_header(span_of(header), host), *cookie = unit_json(stored);
    return cookie_scopes_overlap(scope, cookie);
}

Test(cookie_scope, a_header_meets_the_cookies_that_could_travel_with_it) {
    const char *sid = "{'name': 'sid', 'domain': 'app.test', 'path': '/app'}";
    cr_assert(header_meets(" sid =1", "app.test", sid));
    cr_assert(header_meets("sid=1", NULL, sid));
    cr_assert(header_meets("sid=1; DOMAIN=App.Test; path=/", "www.app.test", sid));
    cr_assert(header_meets("sid=1; Path=/other; Path=/app/deep", "app.test", sid));
    cr_assert_not(header_meets("sid=1", "www.app.test", sid));
    cr_assert_not(header_meets("sid=1; Path=/apple", "app.test", sid));
    cr_assert_not(header_meets("SID=1", "app.test", sid));
    cr_assert_not(header_meets("sid", "app.test", sid));
}

Test(cookie_scope, a_site_is_the_last_two_labels) {
    static const char *const expected[][2] = {{"{'domain': '.a.b.test'}", "b.test"},
                                              {"{'domain': '.b.test'}", "b.test"},
                                              {"{'domain': '.localhost'}", "localhost"},
                                              {"{}", ""}};
    for (size_t i = 0; i < COUNT(expected); i++) {
        json_auto_t *scope = unit_json(expected[i][0]);
        cr_assert_str_eq(cookie_site(scope), expected[i][1]);
    }
}

static bool continues(const char *old_series, const char *new_series, int expires) {
    json_auto_t *before = json_pack("{ss+ sb si}", "value", old_series, "0123456789abcdef",
                                    "httpOnly", true, "expires", 5);
    json_auto_t *after = json_pack("{ss+ sb si}", "value", new_series, "fedcba9876543210",
                                   "httpOnly", true, "expires", expires);
    return cookie_continues_series(before, after);
}

Test(cookie_series, only_a_random_series_names_a_login) {
    cr_assert(continues("aB3dE5gH7j:", "aB3dE5gH7j:", 9));
    cr_assert(continues("aB3dE5gH7j%3A", "aB3dE5gH7j%3A", 9));
    cr_assert_not(continues("aB3dE5gH7j:", "aB3dE5gH7k:", 9));
    cr_assert_not(continues("aB3dE5gH7j:", "aB3dE5gH7j:longer", 9));
    cr_assert_not(continues("aB3dE5gH7j:", "aB3dE5gH7j:", -1));
    static const char *const shared[] = {
        "s%3A", "AES256GCM:", "Remembering:", "eyJhbGciOiJIUzI1NiJ9.", "1700000000:"};
    for (size_t i = 0; i < COUNT(shared); i++)
        cr_assert_not(continues(shared[i], shared[i], 9), "%s", shared[i]);
}
