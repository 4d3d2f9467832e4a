#include "base/json.h"
#include "base/memory.h"

#include <criterion/criterion.h>

static int by_number(const json_t *a, const json_t *b, void *sign) {
    return *(int *)sign * (int)(json_integer_value(a) - json_integer_value(b));
}

static void expect_sorted(const json_t *object, size_t limit, int sign, const char *expected) {
    json_auto_t *sorted = json_sorted_values(object, limit, by_number, &sign);
    AUTO_FREE char *text = json_compact(sorted);
    cr_expect_str_eq(text, expected);
}

Test(json, values_are_sorted_before_they_are_cut_off) {
    json_auto_t *object = json_pack("{si si si}", "a", 2, "b", 3, "c", 1);
    expect_sorted(object, SIZE_MAX, 1, "[1,2,3]");
    expect_sorted(object, 2, 1, "[1,2]");
    expect_sorted(object, 3, -1, "[3,2,1]");
    expect_sorted(object, 0, 1, "[]");
    expect_sorted(NULL, SIZE_MAX, 1, "[]");
}
