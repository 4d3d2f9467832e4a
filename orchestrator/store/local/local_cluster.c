#include "orchestrator/store/local/local_cluster.h"

#include "base/memory.h"
#include "base/version.h"

#pragma GCC diagnostic ignored "-Wunused-parameter" /* most answers are the same for any question \
                                                     */

struct local_cluster {
    struct cluster cluster;
    uv_loop_t *loop;
    const char *authority;
    bool is_draining;
};

#define LOCAL(cluster) ((struct local_cluster *)(cluster))

static bool is_fresh(struct cluster *cluster) {
    return true;
}

static void finish_at_once(struct cluster *cluster, done_fn *on_done, void *user) {
    callback_done(LOCAL(cluster)->loop, on_done, user, NULL);
}

static size_t count_sessions(const struct cluster *cluster, const char *identity) {
    return 0;
}

static bool has_room(const struct cluster *cluster) {
    return false;
}

static json_t *list_live(const struct cluster *cluster) {
    return json_array();
}

static bool is_elsewhere(const struct cluster *cluster, const char *session) {
    return false;
}

static json_t *list_nodes(const struct cluster *cluster) {
    return json_pack("{s{ss ss ss ss si}}", cluster->node, "name", cluster->node, "address",
                     LOCAL(cluster)->authority, "version", VITRINE_VERSION, "state",
                     LOCAL(cluster)->is_draining ? "draining" : "running", "silentSeconds", 0);
}

static json_t *answer_status(struct cluster *cluster, const char *call, json_t *(*live)(void *user),
                             void *user, struct error *err) {
    error_set(err, ERR_DENIED, CLUSTER_NOT_A_NODE);
    return NULL;
}

static bool check_ours(const struct cluster *cluster, const char *session, struct error *err) {
    return true;
}

static void begin_draining(struct cluster *cluster) {
    LOCAL(cluster)->is_draining = true;
}

static size_t count_forwarded(const struct cluster *cluster) {
    return 0;
}

static void list_gauges(const struct cluster *cluster,
                        void (*add)(void *user, const struct cluster_gauge *gauge), void *user) {
}

struct cluster *local_cluster_new(uv_loop_t *loop, const char *node, const char *authority) {
    static const struct cluster_ops ops = {
        .is_fresh = is_fresh,
        .refresh = finish_at_once,
        .count_sessions = count_sessions,
        .has_room = has_room,
        .list_live = list_live,
        .hears_from = is_elsewhere,
        .list_nodes = list_nodes,
        .answer_status = answer_status,
        .check_ours = check_ours,
        .should_forward = is_elsewhere,
        .begin_draining = begin_draining,
        .count_forwarded = count_forwarded,
        .leave = finish_at_once,
        .list_gauges = list_gauges,
    };
    struct local_cluster *local = memory_new(sizeof *local);
    *local = (struct local_cluster){
        .cluster = {&ops, node, "once it is back"}, .loop = loop, .authority = authority};
    return &local->cluster;
}
