#include "identity/gate.h"

#include "base/memory.h"
#include "base/stream.h"
#include "identity/socks.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/queue.h>

#define HANDSHAKE_MS 10000
#define QUEUE_LIMIT (256 * KIB) /* in each direction; past it the sender is not read */

enum stage { GREETING, REQUEST, DIALLING, OPEN, CLOSED };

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
    bool busy; /* a look-up or a dial will call back, so the memory must stay */
};

struct gate {
    uv_loop_t *loop;
    struct listener *listener;
    const struct gate_events *events;
    void *user;
    struct egress *egress;
    int server_port;
    LIST_HEAD(, connection) connections;
    size_t count;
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

/* For callbacks of a look-up or a dial: false if the connection closed meanwhile. */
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
    if (side->connection->stage == OPEN)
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

static void dialled(void *user, int fd, int cause) {
    struct connection *connection = user;
    if (!resume(connection)) {
        drop_fd(&fd);
    } else if (fd < 0) {
        const char *code = cause == ECONNREFUSED ? "net::ERR_CONNECTION_REFUSED"
                           : cause == ETIMEDOUT  ? "net::ERR_CONNECTION_TIMED_OUT"
                                                 : "net::ERR_ADDRESS_UNREACHABLE";
        fail(connection, code, strerror(cause));
    } else {
        connection->stage = OPEN;
        connection->site.stream =
            stream_new(connection->gate->loop, fd, &side_events, &connection->site);
        stream_write(connection->browser.stream, SOCKS_CONNECTED);
        pass_on(&connection->browser, bytes_span(&connection->early));
        bytes_clear(&connection->early);
    }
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
    if (connection->gate->count > GATE_MAX_CONNECTIONS)
        return (struct egress_verdict){
            .rule = "connection limit",
            .remedy = "the session has 512 connections open; close some tabs or sockets"};
    return egress_judge_host(connection->gate->egress, &connection->host, attempt->port);
}

static void requested(struct connection *connection) {
    struct gate *gate = connection->gate;
    const struct host *host = &connection->host;
    connection->stage = DIALLING;
    timer_stop(connection->deadline);
    connection->attempt.verdict = judge_request(connection);
    if (!connection->attempt.verdict.allowed) {
        decide(connection);
        return;
    }
    struct address_list known = {.items[0] = host->address, .count = 1};
    if (host->is_address || egress_mapped_address(gate->egress, host, &known.items[0])) {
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
    } else if (parse == SOCKS_DONE) {
        bytes_consume(&connection->early, used);
        requested(connection);
    }
}

static void side_received(void *user, struct span data) {
    struct side *side = user;
    if (side->connection->stage == OPEN)
        pass_on(side, data);
    else
        shake_hands(side->connection, data);
}

static void too_slow(void *user) {
    connection_close(user, stream_close);
}

static void accepted(void *user, int fd) {
    struct gate *gate = user;
    /* Some room past the limit lets a refusal name its host. */
    if (!gate->egress || gate->count >= GATE_MAX_CONNECTIONS + 64) {
        close(fd);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct connection *connection = memory_new(sizeof *connection);
    connection->gate = gate;
    connection->browser.connection = connection->site.connection = connection;
    connection->early.limit = 16 * KIB;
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

bool gate_open(struct gate *gate, const json_t *policy, int server_port, struct error *err) {
    gate->server_port = server_port;
    gate->egress = egress_new(policy, err);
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
    if (gate)
        egress_free(gate->egress);
    free(gate);
}
