#include "orchestrator/session/network/body_mask.h"

#include <criterion/criterion.h>

static void expect(const char *body, const char *shown, bool whole, size_t limit) {
    json_auto_t *names = json_pack("[s]", "w");
    struct text_list words = {(const char *[]){"birth"}, 1};
    AUTO_BYTES struct bytes out = {.limit = limit};
    cr_assert_eq(body_mask("", span_of(body), &(struct body_masking){names, words}, &out), whole,
                 "%s", body);
    cr_assert_str_eq(bytes_span(&out).data, shown);
}

Test(body_mask, masks_fields_by_name_and_leaves_the_rest_as_written) {
    expect("", "", true, 99);
    expect("{\"w\":[\"x\"],\"key\":{\"a\":1}}", "{\"w\":\"***\",\"key\":{\"a\":1}}", true, 99);
    expect("a=1&w=x&user%5Bpassword%5D=y&dateOfBirth=z&w",
           "a=1&w=***&user%5Bpassword%5D=***&dateOfBirth=***&w", true, 99);
    expect(" [{\"w\" : 12, \"a\": 1.0}] ", " [{\"w\" : \"***\", \"a\": 1.0}] ", true, 99);
    expect("{\"w\":\"x\",broken", "{\"w\":\"***\",broken", true, 99);
}

Test(body_mask, masks_a_card_but_not_another_long_number) {
    expect("n=4111+1111+1111+1111&m=4111111111111112", "n=***************1111&m=4111111111111112",
           true, 99);
}

Test(body_mask, says_when_it_is_cut_off) {
    expect("a=12345", "a=12345", true, 7);
    expect("a=123456", "a=12345", false, 7);
}
