#include "orchestrator/fleet/nodes/fleet_cluster.h"

#include "base/clock.h"
#include "base/logging.h"
#include "base/memory.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "orchestrator/fleet/nodes/status_rpc.h"

#define LEAVING_LOOK_MS 50

struct fleet_cluster {
    struct cluster cluster;
    const struct node *self;
    struct peers *peers;
    struct peer_sessions *sessions;
    struct forwarding *forwarding;
    struct fleet_uploads uploads;
    struct {
        struct timer *look;
        int64_t until_steady_ms;
        size_t unsent;
        done_fn *on_left;
        void *user;
    } leaving;
};

#define FLEET(cluster) ((struct fleet_cluster *)(cluster))

static bool is_fresh(struct cluster *cluster) {
    return peer_sessions_is_fresh(FLEET(cluster)->sessions);
}

static void refresh(struct cluster *cluster, done_fn *on_fresh, void *user) {
    peer_sessions_refresh(FLEET(cluster)->sessions, on_fresh, user);
}

static size_t count_sessions(const struct cluster *cluster, const char *identity) {
    return peer_sessions_count(FLEET(cluster)->sessions, identity);
}

static bool has_room(const struct cluster *cluster) {
    return peer_sessions_has_room(FLEET(cluster)->sessions);
}

static json_t *list_live(const struct cluster *cluster) {
    return peer_sessions_list(FLEET(cluster)->sessions);
}

static bool hears_from(const struct cluster *cluster, const char *session) {
    char node[NODE_NAME_SIZE];
    return node_owns_elsewhere(FLEET(cluster)->self, session, node) &&
           peer_sessions_of_node(FLEET(cluster)->sessions, node);
}

static json_t *list_nodes(const struct cluster *cluster) {
    json_t *nodes = peers_list(FLEET(cluster)->peers), *node;
    const char *name;
    json_object_foreach (nodes, name, node) {
        const json_t *live = peer_sessions_of_node(FLEET(cluster)->sessions, name);
        if (live)
            json_object_update_new(
                node,
                json_pack("{sb sI}", "hasRoom", json_bool_or(live, "hasRoom", false), "sessions",
                          (json_int_t)json_array_size(json_at(live, "sessions"))));
    }
    return nodes;
}

static json_t *answer_status(struct cluster *cluster, const char *call, json_t *(*live)(void *user),
                             void *user, struct error *err) {
    return status_rpc_answer(FLEET(cluster)->self, call, live, user, err);
}

static bool check_ours(const struct cluster *cluster, const char *session, struct error *err) {
    return forwarding_check_ours(FLEET(cluster)->forwarding, session, err);
}

static bool should_forward(const struct cluster *cluster, const char *session) {
    return forwarding_is_wanted(FLEET(cluster)->forwarding, session);
}

static bool check_room_to_forward(const struct cluster *cluster, const char *asker,
                                  struct error *err) {
    return forwarding_check_room(FLEET(cluster)->forwarding, asker, err);
}

static void forward(struct cluster *cluster, const struct cluster_request *request, int fd,
                    struct span begun, const struct cluster_return *back) {
    forwarding_begin(FLEET(cluster)->forwarding, request, fd, begun, back);
}

static void begin_draining(struct cluster *cluster) {
    const struct fleet_cluster *fleet = FLEET(cluster);
    peers_begin_draining(fleet->peers);
    fleet->uploads.begin_draining(fleet->uploads.source);
}

static size_t count_forwarded(const struct cluster *cluster) {
    return forwarding_count_awaited(FLEET(cluster)->forwarding);
}

static void on_last_heartbeat(void *user) {
    static const struct error unsent = {ERR_UNAVAILABLE,
                                        "stopped before everything was in the bucket"};
    const struct fleet_cluster *fleet = user;
    fleet->leaving.on_left(fleet->leaving.user, fleet->leaving.unsent ? &unsent : NULL);
}

static void leave_once_sent(void *user) {
    struct fleet_cluster *fleet = user;
    size_t unsent = fleet->leaving.unsent = fleet->uploads.count_unsent(fleet->uploads.source);
    if (unsent && clock_steady_ms() < fleet->leaving.until_steady_ms) {
        timer_start(fleet->leaving.look, LEAVING_LOOK_MS);
        return;
    }
    if (unsent)
        log_error("%zu uploads did not reach the bucket within fleet.uploadSeconds; keep the data "
                  "folder, and start this node on it again",
                  unsent);
    peers_leave(fleet->peers, on_last_heartbeat, fleet);
}

static void leave(struct cluster *cluster, done_fn *on_left, void *user) {
    struct fleet_cluster *fleet = FLEET(cluster);
    fleet->leaving.until_steady_ms =
        clock_steady_ms() + 1000 * fleet->self->settings->upload_seconds;
    fleet->leaving.on_left = on_left;
    fleet->leaving.user = user;
    timer_start(fleet->leaving.look, 0);
}

static void list_gauges(const struct cluster *cluster,
                        void (*add)(void *user, const struct cluster_gauge *gauge), void *user) {
    static const char *const states[] = {"running", "draining", "left", "lost"};
    const struct fleet_cluster *fleet = FLEET(cluster);
    json_auto_t *nodes = peers_list(fleet->peers);
    for (size_t i = 0; i < COUNT(states); i++) {
        struct cluster_gauge gauge = {
            "fleet_nodes", "Nodes that this one knows of, itself included", "state", states[i], 0};
        const char *name;
        json_t *node;
        json_object_foreach (nodes, name, node)
            gauge.value += text_equals(json_text_at(node, "state"), states[i]);
        add(user, &gauge);
    }
    const struct cluster_gauge others[] = {
        {"fleet_uploads_waiting", "Uploads that are not in the bucket yet",
         .value = (double)fleet->uploads.count_unsent(fleet->uploads.source)},
        {"fleet_bucket_silence_seconds", "Since this node last wrote its heartbeat",
         .value = (double)peers_unreached_ms(fleet->peers) / 1000},
        {"fleet_forwarded", "Requests and sockets that pass through to other nodes",
         .value = (double)forwarding_count(fleet->forwarding)},
    };
    for (size_t i = 0; i < COUNT(others); i++)
        add(user, &others[i]);
}

struct cluster *fleet_cluster_new(const struct node *self, struct peers *peers,
                                  struct fleet_uploads uploads) {
    static const struct cluster_ops ops = {
        .is_fresh = is_fresh,
        .refresh = refresh,
        .count_sessions = count_sessions,
        .has_room = has_room,
        .list_live = list_live,
        .hears_from = hears_from,
        .list_nodes = list_nodes,
        .answer_status = answer_status,
        .check_ours = check_ours,
        .should_forward = should_forward,
        .check_room_to_forward = check_room_to_forward,
        .forward = forward,
        .begin_draining = begin_draining,
        .count_forwarded = count_forwarded,
        .leave = leave,
        .list_gauges = list_gauges,
    };
    struct fleet_cluster *fleet = memory_new(sizeof *fleet);
    *fleet = (struct fleet_cluster){
        .cluster = {&ops, self->name, "at another node", .shows_node = true},
        .self = self,
        .peers = peers,
        .sessions = peer_sessions_new(self, peers),
        .uploads = uploads,
        .leaving.look = timer_new(self->loop, leave_once_sent, fleet),
    };
    fleet->forwarding = forwarding_new(self, peers, fleet->sessions, &fleet->cluster.subscribers,
                                       uploads.is_stored, uploads.source);
    return &fleet->cluster;
}
