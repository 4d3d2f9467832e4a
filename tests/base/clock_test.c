#include "base/clock.h"

#include "base/memory.h"

#include <criterion/criterion.h>

Test(clock, a_typed_date_is_read_in_each_spelling) {
    static const char *const dates[] = {"2026-03-17",    "2026/03/17",     "2026/3/17",
                                        "20260317",      "2026.03.17",     " 2026-03-17 UTC ",
                                        "17 March 2026", "March 17, 2026", "17-Mar-2026"};
    for (size_t i = 0; i < COUNT(dates); i++) {
        bool is_date = false;
        cr_expect_eq(clock_parse_typed(dates[i], &is_date), clock_parse("2026-03-17"), "%s",
                     dates[i]);
        cr_expect(is_date, "%s", dates[i]);
    }
}

Test(clock, a_typed_time_is_read_in_each_spelling) {
    static const char *const times[] = {"2026-03-17 13:00 UTC",
                                        "2026-03-17T13:00:00.000Z",
                                        "2026-03-17t13:00z",
                                        "2026/03/17 13:00:00",
                                        "20260317T130000Z",
                                        "20260317 1300",
                                        "2026-03-17 14:00 +01:00",
                                        "2026-03-17 08:00:00 GMT-0500",
                                        "2026-03-17 13:00:00 +0000 UTC",
                                        "Mar 17, 2026, 1:00 PM"};
    for (size_t i = 0; i < COUNT(times); i++) {
        bool is_date = true;
        cr_expect_eq(clock_parse_typed(times[i], &is_date), clock_parse("2026-03-17T13:00Z"), "%s",
                     times[i]);
        cr_expect_not(is_date, "%s", times[i]);
    }
}

Test(clock, what_has_no_single_meaning_is_refused) {
    static const char *const texts[] = {"",
                                        "03/04/2026",
                                        "03/04/26",
                                        "17.03.2026",
                                        "2026317",
                                        "17032026",
                                        "1773752400",
                                        "2026-02-30",
                                        "2026-03-171",
                                        "2026-03-17 13",
                                        "2026-03-17 25:00",
                                        "2026-03-17 13:00 CST",
                                        "17 Mar 26"};
    for (size_t i = 0; i < COUNT(texts); i++)
        cr_expect_eq(clock_parse_typed(texts[i], &(bool){false}), -1, "%s", texts[i]);
}
