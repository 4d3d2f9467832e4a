#include "tests/orchestrator/store/backend.h"
#include "tests/support/unit.h"

static struct cluster *cluster;

static void set_up(void) {
    cluster = backend_open()->cluster;
}

TestSuite(cluster_contract, .init = set_up, .fini = backend_remove, .timeout = 60);

Test(cluster_contract, a_lone_node_finds_nothing_elsewhere) {
    struct outcome refreshed = {0};
    cluster->ops->refresh(cluster, outcome_done, &refreshed);
    cr_assert(backend_await(&refreshed));
    cr_assert(cluster->ops->is_fresh(cluster));
    cr_assert_eq(cluster->ops->count_sessions(cluster, "default"), 0);
    cr_assert_not(cluster->ops->has_room(cluster));
    json_auto_t *live = cluster->ops->list_live(cluster);
    cr_assert(json_is_array(live) && !json_array_size(live));
}

Test(cluster_contract, its_own_sessions_are_never_forwarded) {
    struct error err;
    AUTO_FREE char *id = memory_format("%s-0123456789abcdef0123", backend_node());
    cr_assert(cluster->ops->check_ours(cluster, id, &err));
    cr_assert_not(cluster->ops->should_forward(cluster, id));
    cr_assert_not(cluster->ops->hears_from(cluster, id));
}

Test(cluster_contract, a_status_call_without_its_mac_is_refused) {
    struct error err;
    cr_assert_null(cluster->ops->answer_status(cluster, "a b c d", NULL, NULL, &err));
    cr_assert_eq(err.kind, ERR_DENIED);
}

Test(cluster_contract, it_lists_itself_until_it_drains_and_leaves) {
    json_auto_t *before = cluster->ops->list_nodes(cluster);
    cr_assert_eq(json_object_size(before), 1);
    cr_assert_str_eq(json_text_at(json_object_get(before, backend_node()), "state"), "running");
    cluster->ops->begin_draining(cluster);
    json_auto_t *after = cluster->ops->list_nodes(cluster);
    cr_assert_str_eq(json_text_at(json_object_get(after, backend_node()), "state"), "draining");
    struct outcome left = {0};
    cluster->ops->leave(cluster, outcome_done, &left);
    cr_assert(backend_await(&left), "%s", left.failure.message);
}
