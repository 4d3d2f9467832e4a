#include "orchestrator/cli/bridge/mounts.h"
#include "tests/support/unit.h"

Test(mounts, paths_lose_their_escapes_and_final_slash) {
    json_auto_t *mounts = mounts_parse(SPAN("21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                                            "22 21 8:1 /a\\040b /c\\134040\xff rw - ext4 x rw\n"
                                            "23 21 8:1 /cut"));
    cr_assert_eq(json_object_size(mounts), 2);
    cr_assert_str_eq(json_text_at(mounts, "21.point"), "");
    cr_assert_str_eq(json_text_at(mounts, "22.device"), "8:1");
    cr_assert_str_eq(json_text_at(mounts, "22.root"), "/a b");
    cr_assert_str_eq(json_text_at(mounts, "22.point"), "/c\\040\xff");
}

Test(mounts, below_goes_by_whole_names) {
    cr_assert_str_eq(mounts_below("/a/b", "/a"), "/b");
    cr_assert_str_eq(mounts_below("/a", "/a"), "");
    cr_assert_str_eq(mounts_below("/a", ""), "/a");
    cr_assert_null(mounts_below("/ab", "/a"));
    cr_assert_null(mounts_below("/a", "/a/b"));
}
