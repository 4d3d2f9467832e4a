#include "base/mask.h"
#include "tests/support/unit.h"

Test(mask, only_cards_and_the_values_of_credentials_are_masked) {
    const char *const cases[][2] = {
        {"pay 4111 1111 1111 1111 12 29", "pay [card ending 1111] 12 29"},
        {"n=3782-822463-10005&m=5555%205555%205555%204444",
         "n=[card ending 0005]&m=[card ending 4444]"},
        {"1 2 4111111111111111.", "1 2 [card ending 1111]."},
        {"order 402100000017 at 1798560000000", NULL},
        {"4111111111111112 a4111111111111111 0.4111111111111111", NULL},
        {"DE89 3704 0044 0532 0130 00", NULL},
        {"see /a?key=k1&_xsrf=2|b&page=2", "see /a?key=***&_xsrf=***&page=2"},
        {"DB_PASSWORD=a1 run --token='b \\' c'", "DB_PASSWORD=*** run --token='***'"},
        {"{\"password\": \"a\", \"user\": \"b\"}", "{\"password\": \"***\", \"user\": \"b\"}"},
        {"sorted(key=len); if (password == x) token => 1; Password: required", NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_BYTES struct bytes out = {.limit = KIB};
        struct error err;
        cr_assert(mask_text(span_of(cases[i][0]), NULL, &out, &err));
        cr_assert_str_eq(out.data, cases[i][1] ? cases[i][1] : cases[i][0], "%s", out.data);
    }
}

Test(mask, every_start_of_a_card_is_known_as_one) {
    const char card[] = "to 4111 1111 1111 1111";
    for (size_t len = strlen("to 4"); len < strlen(card); len++)
        cr_assert_eq(mask_find_card_start((struct span){card, len}).data, card + 3, "%zu", len);
    cr_assert_null(mask_find_card_start(SPAN("at 1798560000")).data);
    cr_assert_null(mask_find_card_start(SPAN("4111 1111 x")).data);
}
