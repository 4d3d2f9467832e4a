#include "orchestrator/fleet/nodes/forwarding.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/loop.h"
#include "base/text.h"
#include "orchestrator/fleet/nodes/peer_connect.h"
#include "orchestrator/fleet/nodes/splice.h"
#include "orchestrator/tls/tls_pump.h"

#define CONNECT_MS 2000 /* with the handshake */
#define WATCH_MS 1000
#define MISSING_MS 1000 /* for so long, a node that a look did not find is not looked for again */
#define MISSING_MAX 1024

struct forwarding {
    const struct node *self;
    struct peers *peers;
    struct peer_sessions *sessions;
    const struct subscribers *subscribers; /* of cluster_events */
    is_stored_fn *is_stored;
    void *source;
    size_t count, awaited;
    json_t *by_asker; /* counts */
    json_t *missing;  /* by node: when a look did not find it */
};

struct forward {
    struct splice splice; /* first, so that it leads to the forward */
    struct forwarding *all;
    struct cluster_return back;
    char node[NODE_NAME_SIZE], tried[64], asker[TEXT_NAME_SIZE + 8];
    struct bytes begun; /* the head, and what came with it */
    int client;
    int dialled; /* the pump's plain side, until the handshake is done */
    struct tls_pump *pump;
    struct timer *timer;
    bool has_looked, is_awaited, changes;
};

bool forwarding_check_ours(const struct forwarding *all, const char *session, struct error *err) {
    char node[NODE_NAME_SIZE];
    if (!node_owns_elsewhere(all->self, session, node))
        return true;
    if (peers_address(all->peers, node))
        return error_set(err, ERR_UNAVAILABLE,
                         "the session's node, %s, does not answer; try again shortly", node);
    return error_set(err, ERR_NOT_FOUND,
                     "the session's node, %s, has left the fleet or is lost, and the session has "
                     "ended with it; create a new one",
                     node);
}

static void count(struct forward *forward, int change) {
    struct forwarding *all = forward->all;
    json_int_t theirs = json_integer_value(json_object_get(all->by_asker, forward->asker)) + change;
    if (theirs)
        json_object_set_new(all->by_asker, forward->asker, json_integer(theirs));
    else
        json_object_del(all->by_asker, forward->asker);
    all->count += (size_t)change;
    all->awaited += forward->is_awaited ? (size_t)change : 0;
}

static void forward_free(struct forward *forward) {
    count(forward, -1);
    SUBSCRIBERS_EMIT(forward->all->subscribers, cluster_events, on_forward_ended);
    tls_pump_close(forward->pump);
    timer_free(forward->timer);
    bytes_clear(&forward->begun);
    free(forward);
}

static void serve_here(struct forward *forward) {
    forward->back.on_serve(forward->back.user, forward->client, bytes_span(&forward->begun));
    forward_free(forward);
}

/* The other node may have acted on the request, so this one does not try it again. */
static void on_splice_end(struct splice *splice) {
    struct forward *forward = (struct forward *)splice;
    int unanswered = splice_close(splice);
    if (unanswered >= 0) {
        struct error err;
        error_set(&err, ERR_UNAVAILABLE,
                  "the session's node, %s, stopped before it answered; try again shortly",
                  forward->node);
        forward->back.on_refuse(forward->back.user, unanswered, &err);
    }
    if (forward->changes)
        peer_sessions_outdate(forward->all->sessions);
    forward_free(forward);
}

static void dial(void *user);

/* No byte of the request leaves before the other side has proved that it is of this fleet. */
static void on_tls_ready(void *user, const struct ssl_st *ssl) {
    (void)ssl;
    struct forward *forward = user;
    forward->splice.on_end = on_splice_end;
    splice_start(&forward->splice, forward->all->self->loop, forward->client,
                 take_fd(&forward->dialled), bytes_span(&forward->begun));
    bytes_clear(&forward->begun);
    timer_start(forward->timer, WATCH_MS);
}

/* After the handshake, the splice finds the end by itself, once it has read what came before. */
static void on_tls_end(void *user, const struct error *failure) {
    (void)failure;
    struct forward *forward = user;
    forward->pump = NULL;
    if (forward->dialled >= 0)
        dial(forward);
}

static void connect_to(struct forward *forward, const char *address) {
    static const struct tls_pump_events events = {on_tls_ready, on_tls_end};
    const struct node *self = forward->all->self;
    struct error err;
    int fd = peer_connect_begin(address, &err);
    if (fd >= 0)
        forward->pump = tls_pump_new(self->loop, fleet_certificate_dial(self->certificate), fd,
                                     SPAN(""), &events, forward, &forward->dialled, &err);
}

/* A node may hang after the handshake. So a request that has no answer yet is given up once that
 * node's heartbeats have stopped. */
static void on_time(void *user) {
    struct forward *forward = user;
    if (forward->dialled >= 0) {
        dial(forward);
    } else if (forward->splice.node_has_answered) {
        return;
    } else if (peers_address(forward->all->peers, forward->node)) {
        timer_start(forward->timer, WATCH_MS);
    } else {
        on_splice_end(&forward->splice);
    }
}

/* If the known address fails, this looks once more, because the node may have started or moved. */
static void dial(void *user) {
    struct forward *forward = user;
    struct forwarding *all = forward->all;
    const char *address = peers_address(all->peers, forward->node);
    timer_stop(forward->timer);
    tls_pump_close(forward->pump);
    forward->pump = NULL;
    drop_fd(&forward->dialled);
    if (address && !text_equals(address, forward->tried)) {
        TEXT_SET(forward->tried, address);
        connect_to(forward, address);
    }
    if (forward->pump) {
        timer_start(forward->timer, CONNECT_MS);
    } else if (!forward->has_looked) {
        forward->has_looked = true;
        peers_look_for(all->peers, forward->node, dial, forward);
    } else {
        if (json_object_size(all->missing) >= MISSING_MAX)
            json_object_clear(all->missing);
        json_object_set_new(all->missing, forward->node, json_integer(clock_steady_ms()));
        serve_here(forward);
    }
}

static void on_storage_known(void *forward, bool is_stored) {
    if (is_stored)
        serve_here(forward);
    else
        dial(forward);
}

void forwarding_begin(struct forwarding *all, const struct cluster_request *request, int fd,
                      struct span begun, const struct cluster_return *back) {
    struct forward *forward = memory_new(sizeof *forward);
    struct error fits;
    *forward = (struct forward){.all = all,
                                .back = *back,
                                .begun.limit = begun.len,
                                .client = fd,
                                .dialled = -1,
                                .timer = timer_new(all->self->loop, on_time, forward),
                                .is_awaited = request->is_agent || request->changes,
                                .changes = request->changes};
    TEXT_SET(forward->asker, request->asker);
    node_owns_elsewhere(all->self, request->session, forward->node);
    bytes_add(&forward->begun, begun, &fits);
    count(forward, 1);
    if (request->is_stored_too)
        all->is_stored(all->source, request->session, on_storage_known, forward);
    else
        dial(forward);
}

bool forwarding_is_wanted(const struct forwarding *all, const char *session) {
    char node[NODE_NAME_SIZE];
    if (!node_owns_elsewhere(all->self, session, node))
        return false;
    int64_t missed_ms = json_integer_value(json_object_get(all->missing, node));
    return peers_address(all->peers, node) || clock_steady_ms() - missed_ms >= MISSING_MS;
}

bool forwarding_check_room(const struct forwarding *all, const char *asker, struct error *err) {
    if (all->count < FORWARDING_MAX &&
        json_integer_value(json_object_get(all->by_asker, asker)) < FORWARDING_MAX_FOR_KEY)
        return true;
    return error_set(err, ERR_UNAVAILABLE,
                     "this node passes on at most %d requests at once, and %d for one key; try "
                     "again, or have the balancer route by the node's name",
                     FORWARDING_MAX, FORWARDING_MAX_FOR_KEY);
}

size_t forwarding_count(const struct forwarding *all) {
    return all->count;
}

size_t forwarding_count_awaited(const struct forwarding *all) {
    return all->awaited;
}

struct forwarding *forwarding_new(const struct node *self, struct peers *peers,
                                  struct peer_sessions *sessions,
                                  const struct subscribers *subscribers, is_stored_fn *is_stored,
                                  void *source) {
    struct forwarding *all = memory_new(sizeof *all);
    *all = (struct forwarding){.self = self,
                               .peers = peers,
                               .sessions = sessions,
                               .subscribers = subscribers,
                               .is_stored = is_stored,
                               .source = source,
                               .by_asker = json_object(),
                               .missing = json_object()};
    return all;
}
