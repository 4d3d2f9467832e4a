#include "orchestrator/session/network/session_gate.h"

#include "base/memory.h"
#include "orchestrator/session/browser/report_flush.h"
#include "orchestrator/session/core/journal.h"
#include "orchestrator/wire/messages.h"

#include <assert.h>

#define SHOWN_HOST_LIMIT 200
#define EMIT(gate, ...) SUBSCRIBERS_EMIT(&(gate)->subscribers, session_gate_events, __VA_ARGS__)

struct session_gate {
    struct session_gate_needs needs;
    struct subscribers subscribers;
    struct gate *gate; /* NULL until it listens */
    struct gate_events events;
    struct {
        websocket_taker_fn *take;
        void *user;
    } takers[2];
    size_t taker_count;
    const struct policy *shut_policy; /* of a re-run */
};

static void add_route(const struct gate_attempt *attempt, json_t *fields) {
    json_t *addresses = json_array();
    for (size_t i = 0; i < attempt->addresses.count; i++)
        json_array_append_new(addresses,
                              json_string(address_format(&attempt->addresses.items[i]).text));
    json_put(fields, "addresses", addresses);
    if (attempt->proxy)
        json_put(fields, "proxy", json_string(attempt->proxy));
}

static void explain_refusal(struct session_gate *gate, const struct gate_attempt *attempt) {
    json_auto_t *host = json_clean_span(attempt->host, SHOWN_HOST_LIMIT);
    AUTO_FREE char *text = memory_format(REFUSALS_BLOCKED_ERROR
                                         " (Vitrine: the identity \"%s\" may not reach %s:%d: %s)",
                                         gate->needs.session->policy->name, json_string_value(host),
                                         attempt->port, attempt->verdict.remedy);
    refusals_note_connection(gate->needs.refusals, json_span(host), attempt->port, true, text);
}

static bool on_verdict(void *user, const struct gate_attempt *attempt) {
    struct session_gate *gate = user;
    const struct egress_verdict *verdict = &attempt->verdict;
    /* The browser connects ahead of requests that it expects, which in a re-run breaks no rule. */
    if (gate->shut_policy)
        return false;
    json_t *fields = json_pack("{so si ss ss}", "host", json_clean_span(attempt->host, KIB), "port",
                               attempt->port, "verdict", verdict->allowed ? "allow" : "deny",
                               "rule", verdict->rule);
    watchdog_count(gate->needs.watchdog, WATCHDOG_CONNECTIONS);
    if (verdict->allowed) {
        add_route(attempt, fields);
    } else {
        json_put(fields, "remedy", json_string(verdict->remedy));
        explain_refusal(gate, attempt);
    }
    struct action action = {"page", NULL, "gate", "egress"};
    if (!journal_write(gate->needs.session->journal, &action, fields))
        return false;
    struct host host;
    struct error err;
    if (verdict->allowed && attempt->is_websocket && host_parse(attempt->host, &host, &err))
        EMIT(gate, on_websocket_allowed, &host, attempt->port);
    return true;
}

static void on_failure(void *user, const struct gate_attempt *attempt, const char *code,
                       const char *why) {
    struct session_gate *gate = user;
    json_auto_t *host = json_clean_span(attempt->host, SHOWN_HOST_LIMIT);
    AUTO_FREE char *text =
        memory_format("%s (Vitrine: %s:%d is allowed, but could not be reached: %s)", code,
                      json_string_value(host), attempt->port, why);
    refusals_note_connection(gate->needs.refusals, json_span(host), attempt->port, false, text);
    journal_write(gate->needs.session->journal,
                  &(struct action){"system", NULL, "gate", "egress.failure"},
                  json_pack("{sO si ss so}", "host", host, "port", attempt->port, "error", code,
                            "message", json_clean(why)));
}

static bool on_websocket(void *user, struct span head, int fd) {
    struct session_gate *gate = user;
    for (size_t i = 0; i < gate->taker_count; i++)
        if (gate->takers[i].take(gate->takers[i].user, head, fd))
            return true;
    return false;
}

static void on_host(void *user, const struct host *host, struct egress_verdict *verdict) {
    EMIT((struct session_gate *)user, on_host, host, verdict);
}

static bool holds_message(void *user, const struct host *host) {
    bool holds = false;
    EMIT((struct session_gate *)user, on_message, host, &holds);
    return holds;
}

struct inquiry {
    struct session_gate *gate;
    struct gate_question *question;
};

static void on_reports_flushed(void *user, bool is_whole) {
    AUTO_FREE struct inquiry *inquiry = user;
    struct gate_question *question = inquiry->question;
    struct egress_verdict verdict = {.allowed = true};
    if (question->needs_path)
        websocket_paths_judge(inquiry->gate->needs.paths, question, is_whole, &verdict);
    if (verdict.allowed && holds_message(inquiry->gate, &question->host))
        EMIT(inquiry->gate, on_message_held, &question->host, is_whole, &verdict);
    gate_answer(question, verdict.allowed ? NULL : &verdict);
}

static void on_question(void *user, struct gate_question *question) {
    struct session_gate *gate = user;
    struct inquiry *inquiry = memory_new(sizeof *inquiry);
    *inquiry = (struct inquiry){gate, question};
    report_flush(gate->needs.session, gate->needs.tabs, on_reports_flushed, inquiry);
}

void session_gate_subscribe(struct session_gate *gate, const struct session_gate_events *events,
                            void *user) {
    subscribers_add(&gate->subscribers, events, user);
}

void session_gate_add_taker(struct session_gate *gate, websocket_taker_fn *take, void *user) {
    assert(gate->taker_count < COUNT(gate->takers));
    gate->takers[gate->taker_count].take = take;
    gate->takers[gate->taker_count++].user = user;
    gate->events.on_websocket = on_websocket;
}

void session_gate_listen(struct session_gate *gate, int fd) {
    gate->events.on_verdict = on_verdict;
    gate->events.on_failure = on_failure;
    gate->events.on_host = on_host;
    gate->events.holds_message = holds_message;
    gate->events.on_question = on_question;
    gate->gate = gate_new(gate->needs.session->loop, fd, &gate->events, gate);
}

/* The gate of a re-run allows no host. It still reads WebSockets, which the archive then answers.
 */
static const struct policy *policy_for(struct session_gate *gate) {
    if (!session_is_rerun(gate->needs.session))
        return gate->needs.session->policy;
    json_auto_t *document =
        json_pack("{ss s{s[]}}", "name", gate->needs.session->policy->name, "egress", "allow");
    gate->shut_policy = policy_new(document);
    return gate->shut_policy;
}

static void on_interceptor_enabled(void *user, const struct cdp_message *reply) {
    struct session_gate *gate = user;
    struct session *session = gate->needs.session;
    struct error err;
    if (session->state != SESSION_RUNNING)
        return;
    if (reply->error.data)
        session_end(session, "launchFailed", "the browser would not take the rules on requests",
                    NULL);
    else if (!gate_open(gate->gate, policy_for(gate), request_policy_rules(gate->needs.policy),
                        session->config.secrets, session->config.server_port, &err))
        session_end(session, "launchFailed", err.message, NULL);
    else
        server_channel_send(gate->needs.server, MESSAGE_STARTED, NULL);
}

static void start(void *user) {
    struct session_gate *gate = user;
    interceptor_enable(gate->needs.interceptor, on_interceptor_enabled, gate);
}

void session_gate_shut(struct session_gate *gate) {
    gate_stop(gate->gate);
}

int session_gate_apply_rule(struct session_gate *gate, int rule) {
    return gate_apply_rule(gate->gate, rule);
}

struct gate_traffic session_gate_traffic(const struct session_gate *gate) {
    return gate_traffic(gate->gate);
}

static void on_usage_report(void *user, json_t *report) {
    const struct session_gate *gate = user;
    struct gate_traffic traffic = gate_traffic(gate->gate);
    json_put(report, "connections", json_integer(traffic.connections));
    json_put(report, "refusals",
             json_integer(traffic.refusals + refusals_count_requests(gate->needs.refusals)));
    json_put(report, "bytesSent", json_integer(traffic.bytes_sent));
    json_put(report, "bytesReceived", json_integer(traffic.bytes_received));
}

struct session_gate *session_gate_new(struct session_gate_needs needs) {
    static const struct usage_events events = {.on_report = on_usage_report};
    struct session_gate *gate = memory_new(sizeof *gate);
    gate->needs = needs;
    usage_subscribe(needs.usage, &events, gate);
    return gate;
}

static void destroy(void *user) {
    struct session_gate *gate = user;
    gate_free(gate->gate);
    policy_unref(gate->shut_policy);
    free(gate);
}

const struct part session_gate_part = {.start = start, .free = destroy};
