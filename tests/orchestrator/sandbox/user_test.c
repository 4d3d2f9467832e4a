#include "orchestrator/sandbox/user.h"
#include "tests/support/unit.h"

#define FIRST 2013265920U

static bool has_account(uid_t id) {
    return id == FIRST + 7 || id == 61183;
}

static uid_t choose(uint32_t seed, const char *map, const char *lent) {
    return user_choose(seed, &(struct user_facts){span_of(map), span_of(map), span_of(lent),
                                                  SPAN(""), has_account});
}

static const char whole[] = "         0          0 4294967295\n";

Test(user, each_seed_has_its_own) {
    cr_assert_eq(choose(0, whole, ""), FIRST);
    cr_assert_eq(choose(5, whole, "ann:100000:65536\n# a remark\n\n"), FIRST + 5);
    cr_assert_leq(choose(UINT32_MAX, whole, ""), INT32_MAX);
}

Test(user, accounts_and_lent_ids_are_passed_over) {
    cr_assert_eq(choose(7, whole, ""), FIRST + 8);
    cr_assert_eq(choose(0, whole, "ann:100000:65536\nbob:2013265920:3"), FIRST + 3);
    cr_assert_eq(choose(0, whole, "root:1000000:4000000000\n"), 60706);
}

Test(user, a_container_gets_one_of_the_ids_that_it_has) {
    static const char rootless[] = "         0       1000          1\n"
                                   "         1     100000      65536\n";
    cr_assert_eq(choose(1, rootless, ""), 60707);
    cr_assert_eq(choose(477, rootless, ""), 60706);
}

Test(user, a_namespace_with_root_alone_has_none) {
    cr_assert_eq(choose(1, "0 1000 1\n", ""), 0);
}
