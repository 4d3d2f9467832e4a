#define NO_TRANSITION
#include "identity/gate/gate.h"

#include "base/memory.h"
#include "base/os/stream.h"
#include "base/text.h"
#include "identity/gate/socks.h"
#include "identity/gate/tls_records.h"
#include "identity/gate/upstream.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/queue.h>

#define HANDSHAKE_MS 10000
#define QUEUE_LIMIT (256 * KIB) /* in each direction; past it the sender is not read */

enum stage { GREETING, REQUEST, HEAD, DIALLING, OPEN, ASKING, CLOSED };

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
    struct host host;
    struct gate_attempt attempt;
    const struct proxy_entry *proxy;
    bool is_http, awaits_proxy_answer, told_connected;
    struct gate_question question;
    struct tls_records records;
    bool path_is_hidden; /* until the request has been let through */
    bool busy; /* a look-up, a dial or an answer will call back, so the memory must stay */
};

struct gate {
    uv_loop_t *loop;
    struct listener *listener;
    const struct gate_events *events;
    void *user;
    struct egress *egress;
    struct request_rules *rules;
    const struct policy *policy;
    const json_t *secrets;
    int server_port;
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

static void turn_away(struct connection *connection) {
    if (!connection->told_connected)
        stream_write(connection->browser.stream, SOCKS_REFUSED);
    connection_close(connection, stream_finish);
}

/* Reports the verdict, and turns the connection away unless it may go on. */
static bool decide(struct connection *connection) {
    struct gate *gate = connection->gate;
    bool allowed = connection->attempt.verdict.allowed;
    gate->traffic.connections += allowed;
    gate->traffic.refusals += !allowed;
    if (gate->events->on_verdict(gate->user, &connection->attempt) && allowed)
        return true;
    turn_away(connection);
    return false;
}

static void fail(struct connection *connection, const char *code, const char *why) {
    connection->gate->events->on_failure(connection->gate->user, &connection->attempt, code, why);
    turn_away(connection);
}

/* For callbacks of a look-up, a dial or an answer: false if the connection closed meanwhile. */
static bool resume(struct connection *connection) {
    connection->busy = false;
    if (connection->stage != CLOSED)
        return true;
    free(connection);
    return false;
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

static void side_received(void *user, struct span data);

static void side_drained(void *user) {
    struct side *side = user;
    if (side->connection->stage == OPEN || side->connection->stage == ASKING)
        stream_pause(other(side)->stream, false);
}

static void side_ended(void *user, bool failed) {
    struct side *side = user;
    side->ended = true;
    if (side->connection->stage != OPEN || failed || other(side)->ended)
        connection_close(side->connection, stream_finish);
    else
        stream_shutdown(other(side)->stream);
}

static const struct stream_events side_events = {side_received, side_drained, side_ended, NULL};

static void connected(struct connection *connection, int fd, const char *code, const char *why) {
    if (!resume(connection)) {
        drop_fd(&fd);
    } else if (fd < 0) {
        fail(connection, code, why);
    } else {
        connection->stage = OPEN;
        connection->site.stream =
            stream_new(connection->gate->loop, fd, &side_events, &connection->site);
        if (!connection->told_connected)
            stream_write(connection->browser.stream, SOCKS_CONNECTED);
        pass_on(&connection->browser, bytes_span(&connection->early));
        bytes_clear(&connection->early);
    }
}

static void dialled(void *user, int fd, int cause) {
    const char *code = cause == ECONNREFUSED ? "net::ERR_CONNECTION_REFUSED"
                       : cause == ETIMEDOUT  ? "net::ERR_CONNECTION_TIMED_OUT"
                                             : "net::ERR_ADDRESS_UNREACHABLE";
    connected(user, fd, code, strerror(cause));
}

static void tunnelled(void *user, int fd, const struct upstream_failure *failure) {
    connected(user, fd, failure ? failure->code : NULL, failure ? failure->why : NULL);
}

static void go_through_proxy(struct connection *connection) {
    struct gate *gate = connection->gate;
    struct upstream_order order = {.host = connection->host, .port = connection->attempt.port};
    AUTO_BYTES struct bytes authorities = {.limit = 2 * MIB};
    struct address mapped;
    struct error err;
    if (!proxy_from_entry(connection->proxy, gate->secrets, &order.proxy, &err)) {
        fail(connection, "net::ERR_PROXY_CONNECTION_FAILED", err.message);
        return;
    }
    const struct text_list *certificates = &gate->policy->browser.ca_certificates;
    for (size_t i = 0; i < certificates->count; i++)
        bytes_add(&authorities, span_of(certificates->items[i]), &err);
    order.authorities = authorities.data;
    if (egress_mapped_address(gate->egress, &order.proxy.host, &mapped))
        order.proxy_address = address_format(&mapped);
    order.forward = connection->is_http && order.proxy.scheme != PROXY_SOCKS5;
    connection->awaits_proxy_answer = order.forward;
    connection->busy = true;
    upstream_open(gate->loop, &order, tunnelled, connection);
}

/* A forwarding proxy refuses a password only once it has a request. */
static void check_proxy_answer(struct connection *connection, struct span data) {
    connection->awaits_proxy_answer = false;
    span_cut(&data, ' ');
    AUTO_FREE char *why = memory_format(UPSTREAM_REJECTED_WHY, connection->attempt.proxy);
    if (span_starts(data, "407"))
        connection->gate->events->on_failure(connection->gate->user, &connection->attempt,
                                             UPSTREAM_REJECTED_CODE, why);
}

static struct egress_verdict judge_address(struct connection *connection,
                                           const struct address *address) {
    struct gate *gate = connection->gate;
    if (connection->attempt.port == gate->server_port && dial_is_this_machine(address))
        return (struct egress_verdict){
            .rule = "server port",
            .remedy = "it is Vitrine's own port, which no policy opens; use another port"};
    return egress_judge_address(gate->egress, &connection->host, connection->attempt.port, address);
}

static void resolved(void *user, const struct address_list *found) {
    struct connection *connection = user;
    if (!resume(connection))
        return;
    struct gate_attempt *attempt = &connection->attempt;
    for (size_t i = 0; i < found->count; i++) {
        struct egress_verdict verdict = judge_address(connection, &found->items[i]);
        if (verdict.allowed || i == 0)
            attempt->verdict = verdict;
        if (verdict.allowed)
            attempt->addresses.items[attempt->addresses.count++] = found->items[i];
    }
    if (!decide(connection))
        return;
    if (connection->proxy) {
        go_through_proxy(connection);
        return;
    }
    if (!found->count) {
        fail(connection, "net::ERR_NAME_NOT_RESOLVED", "the name was not found");
        return;
    }
    connection->busy = true;
    dial_connect(connection->gate->loop, &attempt->addresses, attempt->port, dialled, connection);
}

static struct egress_verdict judge_request(struct connection *connection) {
    struct gate_attempt *attempt = &connection->attempt;
    struct error err;
    attempt->port = connection->request.port;
    attempt->host = (struct span){connection->request.host, connection->request.host_len};
    if (!host_parse(attempt->host, &connection->host, &err))
        return (struct egress_verdict){.rule = "invalid host",
                                       .remedy = "it is not a valid host name; correct the URL"};
    attempt->host = span_of(connection->host.name);
    if (connection->gate->count > connection->gate->policy->limits.connections)
        return (struct egress_verdict){
            .rule = "connection limit",
            .remedy = "too many connections are open; close some, or raise limits.connections"};
    return egress_judge_host(connection->gate->egress, &connection->host, attempt->port);
}

static void look_up(struct connection *connection) {
    struct gate *gate = connection->gate;
    const struct host *host = &connection->host;
    struct address_list known = {.items[0] = host->address, .count = 1};
    connection->proxy = egress_proxy_for(gate->egress, host, connection->attempt.port);
    connection->attempt.proxy = connection->proxy ? connection->proxy->server : NULL;
    if (connection->proxy && !host->is_address && !host_is_localhost(host)) {
        resolved(connection, &(struct address_list){0}); /* the proxy looks it up */
    } else if (host->is_address || egress_mapped_address(gate->egress, host, &known.items[0])) {
        resolved(connection, &known);
    } else if (host_is_localhost(host)) {
        known.count = 2;
        address_parse("127.0.0.1", &known.items[0]);
        address_parse("::1", &known.items[1]);
        resolved(connection, &known);
    } else {
        connection->busy = true;
        dial_resolve(gate->loop, host->name, resolved, connection);
    }
}

static void ask_about_path(struct connection *connection) {
    connection->question.host = connection->host;
    connection->question.port = connection->attempt.port;
    connection->busy = true;
    connection->gate->events->on_hidden_path(connection->gate->user, &connection->question);
}

void gate_answer(struct gate_question *question, const struct egress_verdict *refusal) {
    struct connection *connection =
        (struct connection *)((char *)question - offsetof(struct connection, question));
    if (!resume(connection))
        return;
    if (refusal) {
        connection->attempt.verdict = *refusal;
        decide(connection);
    } else if (connection->stage == DIALLING) {
        look_up(connection);
    } else {
        connection->stage = OPEN;
        connection->path_is_hidden = false;
        pass_on(&connection->browser, bytes_span(&connection->early));
        bytes_clear(&connection->early);
    }
}

static bool has_ruled_path(const struct connection *connection) {
    struct span name = {connection->request.host, connection->request.host_len};
    struct host host;
    struct error err;
    return connection->attempt.is_websocket && host_parse(name, &host, &err) &&
           request_rules_limit_websockets(connection->gate->rules, &host, connection->request.port);
}

static void requested(struct connection *connection) {
    struct gate_attempt *attempt = &connection->attempt;
    struct span head = bytes_span(&connection->early);
    connection->stage = DIALLING;
    timer_stop(connection->deadline);
    attempt->verdict = judge_request(connection);
    if (attempt->verdict.allowed && has_ruled_path(connection)) {
        connection->path_is_hidden = !span_equals(span_cut(&head, ' '), "GET");
        if (connection->path_is_hidden)
            tls_records_find_request(&connection->records, bytes_span(&connection->early));
        else
            egress_refuse_by_rule(&attempt->verdict, &connection->host,
                                  request_rules_judge_websocket(connection->gate->rules,
                                                                &connection->host, attempt->port,
                                                                span_cut(&head, ' ')));
    }
    if (!attempt->verdict.allowed)
        decide(connection);
    else if (connection->path_is_hidden)
        ask_about_path(connection);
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
        requested(connection);
}

static void shake_hands(struct connection *connection, struct span data) {
    struct error err;
    size_t used = 0;
    enum socks_parse parse = bytes_add(&connection->early, data, &err) ? SOCKS_MORE : SOCKS_BAD;
    if (parse != SOCKS_BAD && connection->stage == GREETING &&
        (parse = socks_read_greeting(bytes_span(&connection->early), &used)) == SOCKS_DONE) {
        bytes_consume(&connection->early, used);
        stream_write(connection->browser.stream, SOCKS_WELCOME);
        connection->stage = REQUEST;
    }
    if (parse != SOCKS_BAD && connection->stage == REQUEST)
        parse = socks_read_request(bytes_span(&connection->early), &connection->request, &used);
    if (parse == SOCKS_BAD) {
        connection_close(connection, stream_close);
    } else if (connection->stage == HEAD) {
        read_head(connection);
    } else if (parse == SOCKS_DONE) {
        bytes_consume(&connection->early, used);
        connection->stage = HEAD;
        connection->told_connected =
            (connection->attempt.is_websocket && connection->gate->events->on_websocket) ||
            has_ruled_path(connection);
        if (connection->told_connected) /* or the browser would not say what it asks for */
            stream_write(connection->browser.stream, SOCKS_CONNECTED);
        else
            requested(connection);
    }
}

static void hold_request(struct connection *connection, struct span data) {
    struct error err;
    if (!bytes_add(&connection->early, data, &err)) {
        connection_close(connection, stream_close);
    } else if (connection->stage == OPEN) {
        connection->stage = ASKING;
        ask_about_path(connection);
    }
}

static void side_received(void *user, struct span data) {
    struct side *side = user;
    struct connection *connection = side->connection;
    bool outward = side == &connection->browser;
    if (!outward && connection->awaits_proxy_answer)
        check_proxy_answer(connection, data);
    bool is_request = outward && connection->path_is_hidden &&
                      tls_records_find_request(&connection->records, data);
    if (connection->stage != OPEN && connection->stage != ASKING)
        shake_hands(connection, data);
    else if (is_request || (outward && connection->stage == ASKING))
        hold_request(connection, data);
    else
        pass_on(side, data);
}

static void too_slow(void *user) {
    connection_close(user, stream_close);
}

static void accepted(void *user, int fd) {
    struct gate *gate = user;
    /* Some room past the limit lets a refusal name its host. */
    if (!gate->egress || gate->count >= gate->policy->limits.connections + 64) {
        close(fd);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct connection *connection = memory_new(sizeof *connection);
    connection->gate = gate;
    connection->browser.connection = connection->site.connection = connection;
    connection->early.limit = QUEUE_LIMIT;
    struct sockaddr_storage local = {0};
    struct address lane = {0};
    getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local});
    address_from_socket((struct sockaddr *)&local, &lane);
    connection->is_http = text_equals(address_format(&lane).text, GATE_FOR_HTTP);
    connection->attempt.is_websocket = text_equals(address_format(&lane).text, GATE_FOR_WEBSOCKETS);
    connection->browser.stream = stream_new(gate->loop, fd, &side_events, &connection->browser);
    connection->deadline = timer_new(gate->loop, too_slow, connection);
    timer_start(connection->deadline, HANDSHAKE_MS);
    LIST_INSERT_HEAD(&gate->connections, connection, link);
    gate->count++;
}

struct gate *gate_new(uv_loop_t *loop, int fd, const struct gate_events *events, void *user) {
    struct gate *gate = memory_new(sizeof *gate);
    *gate = (struct gate){.loop = loop, .events = events, .user = user};
    gate->listener = listener_new(loop, fd, accepted, gate);
    return gate;
}

bool gate_open(struct gate *gate, const struct policy *policy, const json_t *secrets,
               int server_port, struct error *err) {
    gate->server_port = server_port;
    gate->policy = policy;
    gate->secrets = secrets;
    gate->rules = request_rules_new(&policy->requests, err);
    gate->egress = gate->rules ? egress_new(&policy->egress, err) : NULL;
    return gate->egress != NULL;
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
    egress_free(gate->egress);
    request_rules_free(gate->rules);
    free(gate);
}
