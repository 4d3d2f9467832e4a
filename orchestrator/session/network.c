#include "orchestrator/session/network.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/gate.h"
#include "orchestrator/session/endpoint.h"
#include "orchestrator/session/extensions.h"
#include "orchestrator/session/watchdog.h"

#define REMEMBERED_FAULTS 64
#define REMEMBERED_REQUESTS 256
#define GATE_ERROR "net::ERR_SOCKS_CONNECTION_FAILED"
#define FORWARDED_407_ERROR "net::ERR_UNEXPECTED_PROXY_AUTH"
#define BLOCKED_ERROR "net::ERR_BLOCKED_BY_CLIENT"

struct place {
    char host[HOST_NAME_SIZE];
    int port;
};

struct fault {
    struct place place;
    bool refused, at_gate;
    char *text;
};

struct request {
    char id[CDP_ID_SIZE];
    uint64_t place_hash;
};

struct network {
    struct session *session;
    struct gate *gate;
    struct fault faults[REMEMBERED_FAULTS];
    struct request requests[REMEMBERED_REQUESTS];
    size_t fault_count, request_count; /* of all time; the arrays are rings */
    int64_t blocked;
};

static uint64_t place_hash(const struct place *place) {
    uint64_t hash = (uint64_t)place->port;
    for (const char *c = place->host; *c; c++)
        hash = (hash ^ (unsigned char)*c) * UINT64_C(0x100000001b3);
    return hash;
}

static struct place place_of_url(struct span text) {
    struct url url = url_split(text);
    struct place place = {.port = url_port(&url)};
    struct host host;
    struct error err;
    if (host_parse(url.host, &host, &err))
        TEXT_SET(place.host, host.name);
    return place;
}

/* Takes `fault.text`. */
static void remember(struct network *network, struct fault fault) {
    struct fault *slot = &network->faults[network->fault_count++ % REMEMBERED_FAULTS];
    free(slot->text);
    *slot = fault;
}

static struct place place_of_attempt(const struct gate_attempt *attempt) {
    struct place place = {.port = attempt->port};
    json_auto_t *clean = json_clean_span(attempt->host, 200);
    TEXT_SET(place.host, json_string_value(clean));
    return place;
}

static bool on_verdict(void *user, const struct gate_attempt *attempt) {
    struct network *network = user;
    const struct egress_verdict *verdict = &attempt->verdict;
    struct place place = place_of_attempt(attempt);
    json_t *fields =
        json_pack("{so si ss ss}", "host", json_clean_span(attempt->host, KIB), "port", place.port,
                  "verdict", verdict->allowed ? "allow" : "deny", "rule", verdict->rule);
    watchdog_count(network->session->watchdog, WATCHDOG_CONNECTIONS);
    if (verdict->allowed) {
        json_t *addresses = json_array();
        for (size_t i = 0; i < attempt->addresses.count; i++)
            json_array_append_new(addresses,
                                  json_string(address_format(&attempt->addresses.items[i]).text));
        json_put(fields, "addresses", addresses);
        if (attempt->proxy)
            json_put(fields, "proxy", json_string(attempt->proxy));
    } else {
        json_put(fields, "remedy", json_string(verdict->remedy));
        char *text =
            memory_format(BLOCKED_ERROR " (Vitrine: the identity \"%s\" may not reach %s:%d: %s)",
                          json_text_at(network->session->policy, "name"), place.host, place.port,
                          verdict->remedy);
        remember(network, (struct fault){place, true, true, text});
    }
    return session_log(network->session, &(struct action){"page", NULL, "gate", "egress"}, fields);
}

static void on_failure(void *user, const struct gate_attempt *attempt, const char *code,
                       const char *why) {
    struct network *network = user;
    struct place place = place_of_attempt(attempt);
    char *text = memory_format("%s (Vitrine: %s:%d is allowed, but could not be reached: %s)", code,
                               place.host, place.port, why);
    remember(network, (struct fault){place, false, true, text});
    session_log(network->session, &(struct action){"system", NULL, "gate", "egress.failure"},
                json_pack("{ss si ss so}", "host", place.host, "port", place.port, "error", code,
                          "message", json_clean(why)));
}

void network_note_blocked(struct network *network, const char *url, const char *text) {
    network->blocked++;
    remember(network, (struct fault){place_of_url(span_of(url)), true, false,
                                     memory_format(BLOCKED_ERROR " (Vitrine: %s)", text)});
}

/* Only the start of the URL is read, which is never escaped. */
static void note_request(struct network *network, struct span id, struct span url) {
    struct request *request = &network->requests[network->request_count++ % REMEMBERED_REQUESTS];
    struct place place = {0};
    if (url.len > 2)
        place = place_of_url((struct span){url.data + 1, url.len < KIB ? url.len - 2 : KIB - 2});
    cdp_string(id, request->id, sizeof request->id);
    request->place_hash = place_hash(&place);
}

/* The newest fault at the request's host. A client that does not watch requests gets the newest of
 * all, whose text names its host. */
static const struct fault *find_fault(const struct network *network, struct span id, bool at_gate) {
    const struct request *request = NULL;
    for (size_t i = 1; !request && i <= REMEMBERED_REQUESTS && i <= network->request_count; i++) {
        request = &network->requests[(network->request_count - i) % REMEMBERED_REQUESTS];
        request = cdp_string_equals(id, request->id) ? request : NULL;
    }
    for (size_t i = 1; i <= REMEMBERED_FAULTS && i <= network->fault_count; i++) {
        const struct fault *fault =
            &network->faults[(network->fault_count - i) % REMEMBERED_FAULTS];
        if (fault->at_gate == at_gate &&
            (!request || request->place_hash == place_hash(&fault->place)))
            return fault;
    }
    return NULL;
}

static void explain(struct network *network, struct span *body, const char *id_key,
                    struct bytes *scratch) {
    char error[64];
    struct span written = cdp_find(*body, "errorText");
    cdp_string(written, error, sizeof error);
    bool at_gate = text_equals(error, GATE_ERROR) || text_equals(error, FORWARDED_407_ERROR);
    if (!at_gate && !text_starts(error, BLOCKED_ERROR))
        return;
    const struct fault *fault = find_fault(network, cdp_find(*body, id_key), at_gate);
    if (!fault)
        return;
    json_auto_t *text = json_clean(fault->text);
    AUTO_FREE char *quoted = json_compact(text);
    size_t before = (size_t)(written.data - body->data);
    struct error err;
    AUTO_BYTES struct bytes out = {.limit = scratch->limit}; /* `body` may be in `scratch` */
    if (!bytes_append(&out, body->data, before, &err) || !bytes_add(&out, span_of(quoted), &err) ||
        !bytes_add(&out, span_from(*body, before + written.len), &err))
        return;
    struct bytes old = *scratch;
    *scratch = out;
    out = old;
    *body = bytes_span(scratch);
}

void network_explain(struct network *network, const char *method, struct cdp_message *message,
                     struct bytes *scratch) {
    if (text_equals(method, "Network.requestWillBeSent"))
        note_request(network, cdp_find(message->params, "requestId"),
                     cdp_find(message->params, "request.url"));
    else if (text_equals(method, "Network.loadingFailed"))
        explain(network, &message->params, "requestId", scratch);
    else if (text_equals(method, "Page.navigate"))
        explain(network, &message->result, "loaderId", scratch);
}

json_t *network_refusals(const struct network *network) {
    json_t *refusals = json_array();
    for (size_t i = 1; i <= REMEMBERED_FAULTS && i <= network->fault_count; i++) {
        const struct fault *fault =
            &network->faults[(network->fault_count - i) % REMEMBERED_FAULTS];
        if (fault->refused)
            json_array_insert_new(refusals, 0,
                                  json_pack("{ss si so}", "host", fault->place.host, "port",
                                            fault->place.port, "message", json_clean(fault->text)));
    }
    return refusals;
}

void network_add_usage(const struct network *network, json_t *usage) {
    struct gate_traffic traffic = gate_traffic(network->gate);
    json_put(usage, "connections", json_integer(traffic.connections));
    json_put(usage, "refusals", json_integer(traffic.refusals + network->blocked));
    json_put(usage, "bytesSent", json_integer(traffic.bytes_sent));
    json_put(usage, "bytesReceived", json_integer(traffic.bytes_received));
}

static bool on_websocket(void *user, struct span head, int fd) {
    return endpoint_take(((struct network *)user)->session, head, fd);
}

void network_listen(struct network *network, int fd) {
    static const struct gate_events plain = {on_verdict, on_failure, NULL},
                                    with_endpoint = {on_verdict, on_failure, on_websocket};
    struct session *session = network->session;
    network->gate = gate_new(session->loop, fd,
                             extensions_any_driven(session) ? &with_endpoint : &plain, network);
}

bool network_open(struct network *network, struct error *err) {
    const struct session *session = network->session;
    return gate_open(network->gate, session->policy, session->secrets.values,
                     (int)json_int_or(session->terms, "serverPort", 0), err);
}

void network_stop(struct network *network) {
    gate_stop(network->gate);
}

struct network *network_new(struct session *session) {
    struct network *network = memory_new(sizeof *network);
    network->session = session;
    return network;
}

void network_free(struct network *network) {
    gate_free(network->gate);
    for (size_t i = 0; i < REMEMBERED_FAULTS; i++)
        free(network->faults[i].text);
    free(network);
}
