#include "orchestrator/fleet/nodes/forwarding.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/fleet/nodes/peer_connect.h"
#include "orchestrator/fleet/nodes/peer_sessions.h"
#include "orchestrator/fleet/nodes/peers.h"
#include "orchestrator/fleet/nodes/splice.h"
#include "orchestrator/fleet/records/session_store.h"
#include "orchestrator/server/api/cdp/connect.h"
#include "orchestrator/server/api/route.h"
#include "orchestrator/server/api/routes.h"

#define HOP "vitrine-forwarded" /* a request with this header is answered where it is */
#define CONNECT_MS 2000
#define WATCH_MS 1000
#define NODE_SIZE 32
#define MISSING_MS 1000
#define MISSING_MAX 1024

struct forwarding {
    struct fleet *fleet;
    size_t count, awaited;
    json_t *by_asker; /* counts, by the name of a key or the id of a token's session */
    json_t *missing;  /* by node: when a look did not find it */
};

struct forward {
    struct splice splice; /* first, so that it leads to the forward */
    struct forwarding *all;
    char node[NODE_SIZE], tried[64], asker[TEXT_NAME_SIZE + 8];
    struct bytes begun; /* the head, and what came with it */
    int client, dialled;
    uv_poll_t *connecting;
    struct timer *timer;
    bool has_looked, is_agent, changes;
};

static bool names_other_node(const struct fleet *fleet, const char *id, char node[NODE_SIZE]) {
    struct span rest = span_of(id);
    return fleet && id && span_copy(span_cut(&rest, '-'), node, NODE_SIZE) && rest.len &&
           text_is_name(node) && !text_equals(node, fleet->node);
}

static bool explain(const struct fleet *fleet, const char *node, struct error *err) {
    if (peers_address(fleet->peers, node))
        return error_set(err, ERR_UNAVAILABLE,
                         "the session's node, %s, does not answer; try again shortly", node);
    return error_set(err, ERR_NOT_FOUND,
                     "the session's node, %s, has left the fleet or is lost, and the session has "
                     "ended with it; create a new one",
                     node);
}

bool forwarding_check_ours(const struct fleet *fleet, const char *id, struct error *err) {
    char node[NODE_SIZE];
    return !names_other_node(fleet, id, node) || explain(fleet, node, err);
}

static void count(struct forward *forward, int change) {
    struct forwarding *all = forward->all;
    json_int_t theirs = json_integer_value(json_object_get(all->by_asker, forward->asker)) + change;
    if (theirs)
        json_object_set_new(all->by_asker, forward->asker, json_integer(theirs));
    else
        json_object_del(all->by_asker, forward->asker);
    all->count += (size_t)change;
    all->awaited += forward->is_agent || forward->changes ? (size_t)change : 0;
}

static void forward_free(struct forward *forward) {
    count(forward, -1);
    timer_free(forward->timer);
    bytes_clear(&forward->begun);
    free(forward);
}

/* The node may have acted on the request, so it is not tried again here. */
static void on_splice_end(struct splice *splice) {
    struct forward *forward = (struct forward *)splice;
    const struct fleet *fleet = forward->all->fleet;
    struct error err;
    int unanswered = splice_close(splice);
    error_set(&err, ERR_UNAVAILABLE,
              "the session's node, %s, stopped before it answered; try again shortly",
              forward->node);
    if (unanswered >= 0)
        http_refuse_socket(fleet->server->http, unanswered, &err);
    if (forward->changes)
        peer_sessions_outdate(fleet->roster);
    forward_free(forward);
}

static void release_handle(uv_handle_t *handle) {
    free(handle);
}

static void stop_connecting(struct forward *forward) {
    uv_close((uv_handle_t *)forward->connecting, release_handle);
    forward->connecting = NULL;
    timer_stop(forward->timer);
}

static void dial(void *user);

static void on_connected(uv_poll_t *handle, int status, int events) {
    (void)events;
    struct forward *forward = handle->data;
    struct sockaddr_storage peer;
    stop_connecting(forward);
    if (status < 0 ||
        getpeername(forward->dialled, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) < 0) {
        dial(forward);
        return;
    }
    forward->splice.on_end = on_splice_end;
    splice_start(&forward->splice, handle->loop, forward->client, forward->dialled,
                 bytes_span(&forward->begun));
    bytes_clear(&forward->begun);
    timer_start(forward->timer, WATCH_MS);
}

/* A node that hangs still has its connections accepted. */
static void on_time(void *user) {
    struct forward *forward = user;
    if (forward->connecting) {
        stop_connecting(forward);
        dial(forward);
    } else if (forward->splice.node_has_answered) {
        return;
    } else if (peers_address(forward->all->fleet->peers, forward->node)) {
        timer_start(forward->timer, WATCH_MS);
    } else {
        on_splice_end(&forward->splice);
    }
}

/* The node may have started, or moved, since the last look. */
static void dial(void *user) {
    struct forward *forward = user;
    const struct fleet *fleet = forward->all->fleet;
    const char *address = peers_address(fleet->peers, forward->node);
    struct error err;
    drop_fd(&forward->dialled);
    if (address && !text_equals(address, forward->tried)) {
        TEXT_SET(forward->tried, address);
        forward->dialled = peer_connect_begin(address, &err);
    }
    if (forward->dialled >= 0) {
        forward->connecting = memory_new(sizeof *forward->connecting);
        uv_poll_init(fleet->server->loop, forward->connecting, forward->dialled);
        forward->connecting->data = forward;
        uv_poll_start(forward->connecting, UV_WRITABLE, on_connected);
        timer_start(forward->timer, CONNECT_MS);
    } else if (!forward->has_looked) {
        forward->has_looked = true;
        peers_look_for(fleet->peers, forward->node, dial, forward);
    } else {
        if (json_object_size(forward->all->missing) >= MISSING_MAX)
            json_object_clear(forward->all->missing);
        json_object_set_new(forward->all->missing, forward->node, json_integer(clock_steady_ms()));
        http_adopt_socket(fleet->server->http, forward->client, bytes_span(&forward->begun));
        forward_free(forward);
    }
}

/* Any node serves a session that is in the bucket. */
static void dial_if_needed(void *user, bool in_bucket, const struct error *failure) {
    (void)failure;
    struct forward *forward = user;
    if (!in_bucket) {
        dial(forward);
        return;
    }
    http_adopt_socket(forward->all->fleet->server->http, forward->client,
                      bytes_span(&forward->begun));
    forward_free(forward);
}

/* From the headers as parsed, so both nodes read the same request. */
static void write_head(const struct request *request, const char *via, struct bytes *out) {
    static const char *const own[] = {"connection", "keep-alive", "proxy-connection", NULL};
    struct error fits;
    const char *name;
    json_t *value;
    bytes_format(out, &fits, "%s %s%s%s HTTP/1.%d\r\n", request->method, request->path,
                 *request->query_text ? "?" : "", request->query_text, !request->is_http_1_0);
    json_object_foreach (request->headers, name, value)
        if (!text_listed(name, own))
            bytes_format(out, &fits, "%s: %s\r\n", name, json_string_value(value));
    bytes_format(out, &fits, HOP ": %s\r\nconnection: %s\r\n\r\n", via,
                 request->is_websocket ? "upgrade" : "close");
}

/* The id, or the token with its id in front. NULL if the route is of no session. */
static const char *session_named(const struct request *request) {
    const char *path = request->route->path;
    if (text_starts(path, "/v1/sessions/*") || text_starts(path, "/v1/approvals/*") ||
        text_starts(path, "/devtools/browser/*"))
        return request->params[0];
    return text_starts(path, "/json") ? routes_presented_key(request) : NULL;
}

static char *asker_of(const struct request *request) {
    const char *token = session_named(request), *dash = strrchr(token, '-');
    return request->key ? memory_format("key %s", key_name(request->key))
                        : memory_format("%.*s", (int)(dash - token), token);
}

static void take_over(struct request *request, struct span unread) {
    struct fleet *fleet = ((struct server *)request->owner)->fleet;
    struct forward *forward = memory_new(sizeof *forward);
    struct error fits;
    *forward = (struct forward){.all = fleet->forwarding,
                                .begun.limit = 4 * HTTP_HEAD_LIMIT + unread.len,
                                .dialled = -1,
                                .timer = timer_new(fleet->server->loop, on_time, forward),
                                .is_agent = request->is_websocket && !request->key,
                                .changes = text_equals(request->method, "POST")};
    AUTO_FREE char *asker = asker_of(request);
    TEXT_SET(forward->asker, asker);
    names_other_node(fleet, session_named(request), forward->node);
    write_head(request, fleet->node, &forward->begun);
    bytes_add(&forward->begun, unread, &fits);
    count(forward, 1);
    AUTO_FREE char *id = text_starts(request->route->path, "/v1/sessions/*")
                             ? memory_text(request->params[0])
                             : NULL;
    forward->client = http_take_socket(request);
    if (forward->client < 0)
        forward_free(forward);
    else if (id)
        archive_recall(fleet, id, dial_if_needed, forward);
    else
        dial(forward);
}

bool forwarding_consider(struct fleet *fleet, struct request *request, struct error *err) {
    const char *id = fleet ? session_named(request) : NULL;
    char node[NODE_SIZE];
    if (!names_other_node(fleet, id, node) || http_header(request, HOP) ||
        (!request->key && !connect_is_token(fleet->server, id)))
        return true;
    const struct forwarding *all = fleet->forwarding;
    if (!peers_address(fleet->peers, node) &&
        clock_steady_ms() - json_integer_value(json_object_get(all->missing, node)) < MISSING_MS)
        return true;
    AUTO_FREE char *asker = asker_of(request);
    if (all->count >= FORWARDING_MAX ||
        json_integer_value(json_object_get(all->by_asker, asker)) >= FORWARDING_MAX_FOR_KEY)
        return error_set(err, ERR_UNAVAILABLE,
                         "this node passes on at most %d requests at once, and %d for one key; try "
                         "again, or have the balancer route by the node's name",
                         FORWARDING_MAX, FORWARDING_MAX_FOR_KEY);
    request->divert = take_over;
    return true;
}

size_t forwarding_count(const struct forwarding *forwarding) {
    return forwarding->count;
}

size_t forwarding_count_awaited(const struct forwarding *forwarding) {
    return forwarding->awaited;
}

struct forwarding *forwarding_new(struct fleet *fleet) {
    struct forwarding *forwarding = memory_new(sizeof *forwarding);
    *forwarding =
        (struct forwarding){.fleet = fleet, .by_asker = json_object(), .missing = json_object()};
    return forwarding;
}
