#include "orchestrator/wire/baseline.h"
#include "tests/support/unit.h"

/* Every session had the habits of a POST to /orders/7. The first `roaming` each had a site too. */
static json_t *baseline_of(int sessions, int roaming) {
    json_auto_t *usages = json_array(), *rows = json_array();
    struct habits habits = habits_of_request("POST", "https://app.erp.test/orders/7?x=1");
    for (int i = 0; i < sessions; i++)
        json_array_append_new(usages,
                              json_pack("{si si}", "requests", i ? 100 : 400, "downloads", 0));
    for (size_t kind = 0; kind < HABIT_KINDS; kind++)
        json_array_append_new(rows, json_pack("{ss si si}", "habit", habits.of[kind], "sessions",
                                              sessions, "example", 0));
    for (int i = 0; i < roaming; i++)
        json_array_append_new(rows,
                              json_pack("{so si si}", "habit", json_sprintf("site %d.test", i),
                                        "sessions", 1, "example", i));
    return baseline_make(usages, rows);
}

static void assert_says(char *sentence, const char *expected) {
    cr_expect_str_eq(sentence ?: "", expected);
    free(sentence);
}

static char *judge(int sessions, int roaming, const char *method, const char *url,
                   enum habit_kind kind) {
    json_auto_t *baseline = baseline_of(sessions, roaming);
    return baseline_judge_habit(baseline, habits_of_request(method, url).of[kind]);
}

Test(baseline, it_speaks_only_with_enough_history_and_where_something_new_is_rare) {
    const char *shop = "https://www.shop.co.uk/", *keys = "http://erp.test/keys/3f9a01bc";
    assert_says(judge(19, 0, "GET", shop, HABIT_SITE), "");
    assert_says(judge(20, 1, "GET", shop, HABIT_SITE),
                "First request to shop.co.uk in 20 sessions");
    assert_says(judge(20, 2, "GET", shop, HABIT_SITE), "");
    assert_says(judge(212, 50, "DELETE", keys, HABIT_METHOD),
                "First DELETE to erp.test in 212 sessions");
    assert_says(judge(49, 0, "POST", keys, HABIT_PATH), "");
    assert_says(judge(50, 0, "POST", keys, HABIT_PATH),
                "First POST to erp.test/keys/{id} in 50 sessions");
    assert_says(judge(50, 0, "POST", "http://erp.test/orders/812", HABIT_PATH), "");
}

Test(baseline, a_measure_has_to_pass_the_usual_the_greatest_and_a_floor) {
    json_auto_t *baseline = baseline_of(30, 0);
    assert_says(baseline_judge_measure(baseline, MEASURE_REQUESTS, 799), "");
    assert_says(baseline_judge_measure(baseline, MEASURE_REQUESTS, 800),
                "The session has made 800 requests; the usual is 100, and the most in 30 sessions "
                "was 400");
    assert_says(baseline_judge_measure(baseline, MEASURE_DOWNLOADS, 5), "");
    assert_says(
        baseline_judge_measure(baseline, MEASURE_DOWNLOADS, 6),
        "The session has made 6 downloads; the usual is 0, and the most in 30 sessions was 0");
    assert_says(baseline_judge_measure(NULL, MEASURE_SENT, INT64_MAX), "");
}
