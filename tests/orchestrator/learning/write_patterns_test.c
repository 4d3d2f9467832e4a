#include "orchestrator/learning/write_patterns.h"
#include "tests/support/unit.h"

/* `paths` has one session's paths after another's, with a | between them. */
static void assert_learns(const char *paths, const char *expected) {
    json_auto_t *writes = json_object();
    size_t session = 0, index;
    for (struct span rest = span_of(paths); rest.len; session++)
        for (struct span own = span_cut(&rest, '|'); own.len;)
            cr_assert(write_patterns_add(writes, "POST", "", span_cut(&own, ' '), session));
    json_auto_t *rules = write_patterns_finish(writes);
    AUTO_BYTES struct bytes urls = {.limit = KIB};
    struct error err;
    json_t *rule;
    json_array_foreach (rules, index, rule)
        bytes_format(&urls, &err, "%s%s", index ? " " : "", json_text_at(rule, "url"));
    cr_expect_str_eq(urls.data, expected);
}

Test(write_patterns, ids_are_known_by_their_look) {
    assert_learns("/api/v2/orders/17/pay /oauth2/token /k/1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed /",
                  "/ /api/v2/orders/{id}/pay /k/{id} /oauth2/token");
}

Test(write_patterns, names_are_known_by_varying_between_sessions) {
    assert_learns("/f/a/save|/f/b/save|/f/c/save", "/f/{name}/save");
    assert_learns("/f/a /f/b /f/c", "/f/a /f/b /f/c");
    assert_learns("/s/a /s/b /s/c|/s/a /s/b /s/c|/s/a", "/s/a /s/b /s/c");
    assert_learns("/login|/logout|/pay", "/login /logout /pay");
}

Test(write_patterns, a_page_cannot_bring_a_wildcard_into_a_rule) {
    assert_learns("/a/*|/b/**/c|/c/:x", "/a/{id} /b/{id}/c /c/{id}");
    assert_learns("/wiki/2026%2F03%2F17/edit", "/wiki/*");
}
