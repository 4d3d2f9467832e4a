#include "recorder/rerun/comparison.h"
#include "tests/support/unit.h"

#define CLOCK_MS 1798690000000 /* 2026-12-31 */
#define OLD_ID "0b9e0c2e-5d6a-4f3b-9a1c-7e2d4c6b8a0f"
#define NEW_ID "11111111-2222-4333-8444-555555555555"

static struct variables variables;

static void set_up(void) {
    variables_init(&variables);
}

static void tear_down(void) {
    variables_clear(&variables);
}

TestSuite(comparison, .init = set_up, .fini = tear_down);

static enum likeness compare(const char *recorded, const char *live) {
    json_auto_t *pairs = json_object();
    struct comparison comparison = {&variables, CLOCK_MS, .pairs = pairs};
    enum likeness likeness = comparison_of_urls(&comparison, span_of(recorded), span_of(live));
    variables_learn(&variables, pairs);
    return likeness;
}

static void assert_filled(const char *text, const char *expected) {
    AUTO_BYTES struct bytes out = {.limit = KIB};
    struct error err;
    cr_assert(variables_fill(&variables, span_of(text), &out, &err));
    cr_assert_str_eq(out.data, expected);
}

Test(comparison, marks_and_readings_of_the_clock_match_and_other_values_do_not) {
    static const struct {
        const char *recorded, *live;
        enum likeness likeness;
    } cases[] = {
        {"/a?p=__MASKED__&n=1", "/a?p=x%20y&n=1", LIKE_SAME},
        {"{\"cvv\":\"__MASKED__\",\"n\":1}", "{\"cvv\":123,\"n\":1}", LIKE_SAME},
        {"/a?1798690000123", "/a?1798690055000", LIKE_SAME},
        {"/a?_=abc&r=0.123456789012345", "/a?_=7&r=0.9876543210987", LIKE_SAME},
        {"{\"at\":\"2026-12-31T04:06:40.123Z\"}", "{\"at\":\"2026-12-31T04:07:01.000Z\"}",
         LIKE_SAME},
        {"{\"due\":\"2026-12-31T09:00:00Z\"}", "{\"due\":\"2026-12-31T10:00:00Z\"}", LIKE_NOT},
        {"account=4021000017", "account=4021000018", LIKE_NOT},
        {"p=__MASKED__&amount=500", "p=x&amount=900", LIKE_NOT},
        {"/a?x=1&y=2", "/a?y=2&x=1", LIKE_OTHER_QUERY},
        {"/a?x=1&y=2", "/a?x=1&y=3", LIKE_OTHER_QUERY},
        {"/item?id=1", "/item?id=2", LIKE_NOT},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        cr_assert_eq(compare(cases[i].recorded, cases[i].live), cases[i].likeness, "%s",
                     cases[i].live);
}

Test(comparison, an_id_that_the_page_made_up_goes_into_later_answers) {
    cr_assert_eq(compare("/s/" OLD_ID "?k=__MASKED_token1__", "/s/" NEW_ID "?k=fresh"),
                 LIKE_BUT_FOR_IDS);
    assert_filled("[" OLD_ID ",__MASKED_token1__,__MASKED__]", "[" NEW_ID ",fresh,__MASKED__]");
    cr_assert_eq(compare("/t/" OLD_ID, "/t/" NEW_ID), LIKE_SAME);
}

Test(comparison, an_id_that_the_site_gave_has_to_be_the_same) {
    assert_filled(OLD_ID, OLD_ID);
    cr_assert_eq(compare("/order/" OLD_ID, "/order/" NEW_ID), LIKE_NOT);
}
