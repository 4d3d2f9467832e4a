#include "identity/gate/gate.h"

#include "base/memory.h"
#include "base/os/stream.h"
#include "base/text.h"
#include "identity/gate/socks.h"
#include "identity/gate/tls_records.h"
#include "identity/gate/upstream.h"

#include <netinet/tcp.h>
#include <sys/queue.h>

#define HANDSHAKE_MS 10000
#define QUEUE_LIMIT (256 * KIB) /* in each direction; past it the sender is not read */

enum stage {
    GREETING,
    REQUEST, /* the SOCKS request */
    HEAD,    /* a WebSocket's first bytes */
    DIALLING,
    OPEN,
    ASKING, /* open, but what a WebSocket has sent waits for gate_answer */
    CLOSED,
};

struct side {
    struct connection *connection;
    struct stream *stream;
    bool ended;
};

struct connection {
    LIST_ENTRY(connection) link;
    struct gate *gate;
    enum stage stage;
    struct side browser, site;
    struct timer *deadline;
    struct bytes early; /* the handshake, and then whatever came before the site answered */
    struct socks_request request;
    struct gate_route route;
    bool awaits_proxy_answer, told_connected;
    struct gate_question question;
    struct tls_records records;
    bool path_is_hidden; /* until the request has been let through */
    bool busy; /* a look-up, a dial or an answer will call back, so the memory must stay */
};

struct gate {
    struct gate_router router; /* without egress until the gate opens */
    struct listener *listener;
    const struct gate_events *events;
    void *user;
    const struct request_rules *rules;
    LIST_HEAD(, connection) connections;
    int64_t count;
    struct gate_traffic traffic;
};

static void connection_close(struct connection *connection, void (*close_stream)(struct stream *)) {
    if (connection->stage != CLOSED) {
        connection->stage = CLOSED;
        LIST_REMOVE(connection, link);
        connection->gate->count--;
        timer_free(connection->deadline);
        close_stream(connection->browser.stream);
        close_stream(connection->site.stream);
        bytes_clear(&connection->early);
    }
    if (!connection->busy)
        free(connection);
}

static void refuse(struct connection *connection) {
    if (!connection->told_connected)
        stream_write(connection->browser.stream, SOCKS_REFUSED);
    connection_close(connection, stream_finish);
}

/* For callbacks of a look-up, a dial or an answer: false if the connection closed meanwhile. An
 * event can close it too, by ending the session or by waking a rule. */
static bool resume(struct connection *connection) {
    connection->busy = false;
    if (connection->stage != CLOSED)
        return true;
    free(connection);
    return false;
}

/* Reports the verdict, and refuses the connection unless it may go on. */
static bool report_verdict(struct connection *connection) {
    struct gate *gate = connection->gate;
    bool allowed = connection->route.attempt.verdict.allowed;
    gate->traffic.connections += allowed;
    gate->traffic.refusals += !allowed;
    connection->busy = true;
    bool is_logged = gate->events->on_verdict(gate->user, &connection->route.attempt);
    if (!resume(connection))
        return false;
    if (is_logged && allowed)
        return true;
    refuse(connection);
    return false;
}

/* False if the connection has closed. */
static bool report_failure(struct connection *connection, const char *code, const char *why) {
    const struct gate *gate = connection->gate;
    connection->busy = true;
    gate->events->on_failure(gate->user, &connection->route.attempt, code, why);
    return resume(connection);
}

static struct side *other(struct side *side) {
    struct connection *connection = side->connection;
    return side == &connection->browser ? &connection->site : &connection->browser;
}

static void pass_on(struct side *from, struct span data) {
    struct gate_traffic *traffic = &from->connection->gate->traffic;
    bool outward = from == &from->connection->browser;
    *(outward ? &traffic->bytes_sent : &traffic->bytes_received) += (int64_t)data.len;
    stream_write(other(from)->stream, data);
    stream_pause(from->stream, stream_queued(other(from)->stream) > QUEUE_LIMIT);
}

static void on_side_data(void *user, struct span data);

static void on_side_drain(void *user) {
    struct side *side = user;
    struct connection *connection = side->connection;
    if (connection->stage == OPEN || (connection->stage == ASKING && side == &connection->browser))
        stream_pause(other(side)->stream, false);
}

static void on_side_end(void *user, bool failed) {
    struct side *side = user;
    side->ended = true;
    if (side->connection->stage != OPEN || failed || other(side)->ended)
        connection_close(side->connection, stream_finish);
    else
        stream_shutdown(other(side)->stream);
}

static const struct stream_events side_events = {on_side_data, on_side_drain, on_side_end, NULL};

static void ask(struct connection *connection, bool needs_path) {
    connection->question.host = connection->route.host;
    connection->question.port = connection->route.attempt.port;
    connection->question.needs_path = needs_path;
    connection->busy = true;
    connection->gate->events->on_question(connection->gate->user, &connection->question);
}

/* The browser is not read meanwhile, so the answer lets out only what came before the question. */
static void hold_early(struct connection *connection, bool needs_path) {
    connection->stage = ASKING;
    stream_pause(connection->browser.stream, true);
    ask(connection, needs_path);
}

static void release_early(struct connection *connection) {
    connection->stage = OPEN;
    pass_on(&connection->browser, bytes_span(&connection->early));
    bytes_clear(&connection->early);
}

static bool must_hold_message(const struct connection *connection) {
    const struct gate *gate = connection->gate;
    return connection->route.attempt.is_websocket && gate->events->holds_message &&
           gate->events->holds_message(gate->user, &connection->route.host);
}

static void on_connected(void *user, int fd, const char *code, const char *why) {
    struct connection *connection = user;
    if (!resume(connection)) {
        drop_fd(&fd);
        return;
    }
    if (fd < 0) {
        if (report_failure(connection, code, why))
            refuse(connection);
        return;
    }
    connection->awaits_proxy_answer = connection->route.forwards;
    connection->site.stream =
        stream_new(connection->gate->router.loop, fd, &side_events, &connection->site);
    if (!connection->told_connected)
        stream_write(connection->browser.stream, SOCKS_CONNECTED);
    connection->told_connected = true;
    if (connection->early.len && must_hold_message(connection))
        hold_early(connection, false);
    else
        release_early(connection);
}

/* A forwarding proxy refuses a password only once it has a request. */
static bool check_proxy_answer(struct connection *connection, struct span data) {
    connection->awaits_proxy_answer = false;
    span_cut(&data, ' ');
    AUTO_FREE char *why = memory_format(UPSTREAM_REJECTED_WHY, connection->route.attempt.proxy);
    return !span_starts(data, "407") || report_failure(connection, UPSTREAM_REJECTED_CODE, why);
}

static void on_judged(void *user) {
    struct connection *connection = user;
    if (!resume(connection) || !report_verdict(connection))
        return;
    connection->busy = true;
    route_connect(&connection->route);
}

static const struct route_events route_events = {on_judged, on_connected};

static struct egress_verdict judge_request(struct connection *connection) {
    struct gate_attempt *attempt = &connection->route.attempt;
    struct error err;
    attempt->port = connection->request.port;
    attempt->host = (struct span){connection->request.host, connection->request.host_len};
    if (!host_parse(attempt->host, &connection->route.host, &err))
        return (struct egress_verdict){.rule = "invalid host",
                                       .remedy = "it is not a valid host name; correct the URL"};
    attempt->host = span_of(connection->route.host.name);
    if (connection->gate->count > connection->gate->router.policy->limits.connections)
        return (struct egress_verdict){
            .rule = "connection limit",
            .remedy = "too many connections are open; close some, or raise limits.connections"};
    return egress_judge_host(connection->gate->router.egress, &connection->route.host,
                             attempt->port);
}

static void look_up(struct connection *connection) {
    connection->busy = true;
    route_resolve(&connection->route);
}

void gate_answer(struct gate_question *question, const struct egress_verdict *refusal) {
    struct connection *connection =
        (struct connection *)((char *)question - offsetof(struct connection, question));
    if (!resume(connection))
        return;
    if (refusal) {
        connection->route.attempt.verdict = *refusal;
        report_verdict(connection);
    } else if (connection->stage == DIALLING) {
        look_up(connection);
    } else {
        connection->path_is_hidden &= !question->needs_path;
        release_early(connection);
    }
}

static bool has_ruled_path(const struct connection *connection) {
    struct span name = {connection->request.host, connection->request.host_len};
    struct host host;
    struct error err;
    return connection->route.attempt.is_websocket && host_parse(name, &host, &err) &&
           request_rules_limit_websockets(connection->gate->rules, &host, connection->request.port);
}

/* Without TLS the path is in the bytes that have come. With TLS the gate has to ask for it. */
static void judge_websocket_path(struct connection *connection) {
    struct gate_route *route = &connection->route;
    struct span head = bytes_span(&connection->early);
    connection->path_is_hidden = !span_equals(span_cut(&head, ' '), "GET");
    if (connection->path_is_hidden) {
        tls_records_find_request(&connection->records, bytes_span(&connection->early));
        return;
    }
    struct request_verdict verdict = request_rules_judge_websocket(
        connection->gate->rules, &route->host, route->attempt.port, span_cut(&head, ' '));
    egress_refuse_by_rule(&route->attempt.verdict, &route->host, verdict);
}

static void judge_by_rules(struct connection *connection) {
    struct gate_route *route = &connection->route;
    const struct gate *gate = connection->gate;
    if (has_ruled_path(connection))
        judge_websocket_path(connection);
    else
        egress_refuse_by_host_rule(
            &route->attempt.verdict,
            request_rules_judge_host(gate->rules, &route->host, route->attempt.port));
    if (route->attempt.verdict.allowed && gate->events->on_host)
        gate->events->on_host(gate->user, &route->host, &route->attempt.verdict);
}

static void start_connecting(struct connection *connection) {
    struct gate_attempt *attempt = &connection->route.attempt;
    connection->stage = DIALLING;
    timer_stop(connection->deadline);
    attempt->verdict = judge_request(connection);
    connection->busy = true;
    if (attempt->verdict.allowed)
        judge_by_rules(connection);
    if (!resume(connection))
        return;
    if (!attempt->verdict.allowed)
        report_verdict(connection);
    else if (connection->path_is_hidden)
        ask(connection, true);
    else
        look_up(connection);
}

static void read_head(struct connection *connection) {
    const struct gate *gate = connection->gate;
    struct span head = bytes_span(&connection->early);
    bool plain = span_starts(head, "G");
    if (plain && !span_contains(head, "\r\n\r\n"))
        return;
    if (plain && gate->events->on_websocket &&
        gate->events->on_websocket(gate->user, head, stream_fd(connection->browser.stream)))
        connection_close(connection, stream_close);
    else
        start_connecting(connection);
}

static enum socks_parse read_greeting(struct connection *connection) {
    size_t used = 0;
    enum socks_parse parse = socks_read_greeting(bytes_span(&connection->early), &used);
    if (parse == SOCKS_DONE) {
        bytes_consume(&connection->early, used);
        stream_write(connection->browser.stream, SOCKS_WELCOME);
        connection->stage = REQUEST;
    }
    return parse;
}

static void read_request(struct connection *connection) {
    size_t used = 0;
    enum socks_parse parse =
        socks_read_request(bytes_span(&connection->early), &connection->request, &used);
    if (parse == SOCKS_BAD)
        connection_close(connection, stream_close);
    if (parse != SOCKS_DONE)
        return;
    bytes_consume(&connection->early, used);
    connection->stage = HEAD;
    bool may_be_served =
        connection->route.attempt.is_websocket && connection->gate->events->on_websocket;
    /* The browser sends a WebSocket's head only once it has been told that it is connected. */
    connection->told_connected = may_be_served || has_ruled_path(connection);
    if (connection->told_connected)
        stream_write(connection->browser.stream, SOCKS_CONNECTED);
    else
        start_connecting(connection);
}

static void shake_hands(struct connection *connection, struct span data) {
    struct error err;
    bool ok = bytes_add(&connection->early, data, &err);
    if (ok && connection->stage == GREETING)
        ok = read_greeting(connection) != SOCKS_BAD;
    if (!ok)
        connection_close(connection, stream_close);
    else if (connection->stage == REQUEST)
        read_request(connection);
    else if (connection->stage == HEAD)
        read_head(connection);
}

static void hold(struct connection *connection, struct span data, bool needs_path) {
    struct error err;
    if (bytes_add(&connection->early, data, &err))
        hold_early(connection, needs_path);
    else
        connection_close(connection, stream_close);
}

static void on_side_data(void *user, struct span data) {
    struct side *side = user;
    struct connection *connection = side->connection;
    bool outward = side == &connection->browser;
    if (!outward && connection->awaits_proxy_answer && !check_proxy_answer(connection, data))
        return;
    bool is_request = outward && connection->path_is_hidden &&
                      tls_records_find_request(&connection->records, data);
    if (connection->stage != OPEN && connection->stage != ASKING)
        shake_hands(connection, data);
    else if (is_request || (outward && must_hold_message(connection)))
        hold(connection, data, is_request);
    else
        pass_on(side, data);
}

static void on_handshake_timeout(void *user) {
    connection_close(user, stream_close);
}

static void on_accept(void *user, int fd) {
    struct gate *gate = user;
    /* The gate accepts a few past the limit, so that their refusals can name the host. */
    if (!gate->router.egress || gate->count >= gate->router.policy->limits.connections + 64) {
        close(fd);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct connection *connection = memory_new(sizeof *connection);
    connection->gate = gate;
    connection->route =
        (struct gate_route){.router = &gate->router, .events = &route_events, .user = connection};
    connection->browser.connection = connection->site.connection = connection;
    connection->early.limit = QUEUE_LIMIT;
    struct sockaddr_storage local = {0};
    struct address lane = {0};
    getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local});
    address_from_socket((struct sockaddr *)&local, &lane);
    connection->route.is_http = text_equals(address_format(&lane).text, GATE_FOR_HTTP);
    connection->route.attempt.is_websocket =
        text_equals(address_format(&lane).text, GATE_FOR_WEBSOCKETS);
    connection->browser.stream =
        stream_new(gate->router.loop, fd, &side_events, &connection->browser);
    connection->deadline = timer_new(gate->router.loop, on_handshake_timeout, connection);
    timer_start(connection->deadline, HANDSHAKE_MS);
    LIST_INSERT_HEAD(&gate->connections, connection, link);
    gate->count++;
}

struct gate *gate_new(uv_loop_t *loop, int fd, const struct gate_events *events, void *user) {
    struct gate *gate = memory_new(sizeof *gate);
    *gate = (struct gate){.router.loop = loop, .events = events, .user = user};
    gate->listener = listener_new(loop, fd, on_accept, gate);
    return gate;
}

bool gate_open(struct gate *gate, const struct policy *policy, const struct request_rules *rules,
               const json_t *secrets, int server_port, struct error *err) {
    gate->router.server_port = server_port;
    gate->router.policy = policy;
    gate->router.secrets = secrets;
    gate->rules = rules;
    gate->router.egress = egress_new(&policy->egress, err);
    return gate->router.egress != NULL;
}

/* The gate does not know an open WebSocket's path. If the rules still allow that, the page can
 * connect again. */
static bool is_shut_out(const struct connection *connection, int rule) {
    const struct request_rules *rules = connection->gate->rules;
    const struct host *host = &connection->route.host;
    int port = connection->route.attempt.port;
    if (connection->stage < DIALLING || !request_rules_restricts_host(rules, rule, host, port))
        return false;
    if (connection->route.attempt.is_websocket)
        return request_rules_limit_websockets(rules, host, port);
    return request_rules_judge_host(rules, host, port).action != REQUEST_ALLOW;
}

int gate_apply_rule(struct gate *gate, int rule) {
    int closed = 0;
    for (struct connection *at = LIST_FIRST(&gate->connections), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        if (!is_shut_out(at, rule))
            continue;
        closed++;
        connection_close(at, stream_close);
    }
    return closed;
}

struct gate_traffic gate_traffic(const struct gate *gate) {
    return gate ? gate->traffic : (struct gate_traffic){0};
}

void gate_stop(struct gate *gate) {
    if (!gate)
        return;
    listener_free(gate->listener);
    gate->listener = NULL;
    for (struct connection *at = LIST_FIRST(&gate->connections), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        connection_close(at, stream_close);
    }
}

void gate_free(struct gate *gate) {
    if (!gate)
        return;
    egress_free(gate->router.egress);
    free(gate);
}
