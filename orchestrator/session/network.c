#include "orchestrator/session/network.h"

#include "base/memory.h"
#include "base/text.h"
#include "identity/gate/gate.h"
#include "orchestrator/session/endpoint.h"
#include "orchestrator/session/extensions.h"
#include "orchestrator/session/refusals.h"
#include "orchestrator/session/socket_paths.h"
#include "orchestrator/session/watchdog.h"

#define BLOCKED_ERROR "net::ERR_BLOCKED_BY_CLIENT"
#define SHOWN_HOST_LIMIT 200

struct network {
    struct session *session;
    struct gate *gate;
    int64_t blocked;
};

static bool on_verdict(void *user, const struct gate_attempt *attempt) {
    struct network *network = user;
    const struct egress_verdict *verdict = &attempt->verdict;
    json_auto_t *host = json_clean_span(attempt->host, SHOWN_HOST_LIMIT);
    json_t *fields = json_pack("{so si ss ss}", "host", json_clean_span(attempt->host, KIB), "port",
                               attempt->port, "verdict", verdict->allowed ? "allow" : "deny",
                               "rule", verdict->rule);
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
        AUTO_FREE char *text =
            memory_format(BLOCKED_ERROR " (Vitrine: the identity \"%s\" may not reach %s:%d: %s)",
                          json_text_at(network->session->policy, "name"), json_string_value(host),
                          attempt->port, verdict->remedy);
        refusals_note_connection(network->session->refusals, json_span(host), attempt->port, true,
                                 text);
    }
    return session_log(network->session, &(struct action){"page", NULL, "gate", "egress"}, fields);
}

static void on_failure(void *user, const struct gate_attempt *attempt, const char *code,
                       const char *why) {
    struct network *network = user;
    json_auto_t *host = json_clean_span(attempt->host, SHOWN_HOST_LIMIT);
    AUTO_FREE char *text =
        memory_format("%s (Vitrine: %s:%d is allowed, but could not be reached: %s)", code,
                      json_string_value(host), attempt->port, why);
    refusals_note_connection(network->session->refusals, json_span(host), attempt->port, false,
                             text);
    session_log(network->session, &(struct action){"system", NULL, "gate", "egress.failure"},
                json_pack("{ss si ss so}", "host", json_string_value(host), "port", attempt->port,
                          "error", code, "message", json_clean(why)));
}

void network_note_blocked(struct network *network, const char *url, const char *request_id,
                          const char *reason) {
    AUTO_FREE char *text = memory_format(BLOCKED_ERROR " (Vitrine: %s)", reason);
    network->blocked++;
    refusals_note_request(network->session->refusals, url, request_id, text);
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

static void on_hidden_path(void *user, struct gate_question *question) {
    socket_paths_vouch(((struct network *)user)->session->socket_paths, question);
}

void network_listen(struct network *network, int fd) {
    static const struct gate_events plain = {on_verdict, on_failure, NULL, on_hidden_path},
                                    with_endpoint = {on_verdict, on_failure, on_websocket,
                                                     on_hidden_path};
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
    free(network);
}
