#include "orchestrator/sandbox/apparmor.h"

#include "tests/support/unit.h"

static void expect_obstacle(struct apparmor apparmor, const char *part) {
    AUTO_FREE char *obstacle = apparmor_obstacle(&apparmor);
    cr_assert_eq(!obstacle, !part);
    if (part)
        assert_contains(obstacle, part);
}

Test(apparmor, each_obstacle_has_its_remedy) {
    expect_obstacle((struct apparmor){.restricts_namespaces = true}, "Ubuntu 24.04");
    expect_obstacle((struct apparmor){.restricts_namespaces = true, .has_bubblewrap_profile = true},
                    "Ubuntu 25.04");
    expect_obstacle((struct apparmor){.enforced_on_caller = "docker-default"}, "docker-default");
}

Test(apparmor, it_is_not_blamed_where_it_is_idle_or_a_shipped_profile_applies) {
    struct apparmor ubuntu = {.restricts_namespaces = true, .has_bubblewrap_profile = true};
    expect_obstacle((struct apparmor){0}, NULL);
    TEXT_SET(ubuntu.enforced_on_caller, "vitrine");
    expect_obstacle(ubuntu, NULL);
    TEXT_SET(ubuntu.enforced_on_caller, "vitrine-container");
    expect_obstacle(ubuntu, NULL);
}
