#include "tests/support/unit.h"

Test(bytes, fills_to_its_limit_and_is_unchanged_past_it) {
    AUTO_BYTES struct bytes buf = {.limit = 5};
    struct error err;
    cr_assert(bytes_add(&buf, SPAN("abc"), &err));
    cr_assert_not(bytes_add(&buf, SPAN("def"), &err));
    cr_assert_not(bytes_append(&buf, "x", SIZE_MAX, &err));
    cr_assert_eq(err.kind, ERR_TOO_LARGE);
    cr_assert(bytes_add(&buf, SPAN("de"), &err));
    bytes_consume(&buf, 2);
    cr_assert_str_eq(buf.data, "cde");
}

Test(bytes, a_cut_tells_an_empty_rest_from_none) {
    struct span rest = SPAN("a=");
    cr_assert(span_equals(span_cut(&rest, '='), "a"));
    cr_assert(rest.data && !rest.len);
    span_cut(&rest, '=');
    cr_assert_null(rest.data);
}

Test(bytes, a_copy_refuses_what_does_not_fit_or_hides_a_nul) {
    char out[4];
    cr_assert(span_copy(SPAN("abc"), out, sizeof out));
    cr_assert_not(span_copy(SPAN("abcd"), out, sizeof out));
    cr_assert_not(span_copy(SPAN("a\0c"), out, sizeof out));
}
