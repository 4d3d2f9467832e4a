#include "orchestrator/session/network/rule_waker.h"

#include "base/memory.h"
#include "orchestrator/session/core/journal.h"

struct rule_waker {
    struct session *session;
    const struct request_policy *policy;
    struct session_gate *gate;
};

static int find_waiting(const struct rule_waker *waker, const struct host *host, int port) {
    const struct request_rules *rules = request_policy_rules(waker->policy);
    return rules && port ? request_rules_find_waiting(rules, host, port) : -1;
}

static void note_loaded(void *user, const struct host *host, int port) {
    struct rule_waker *waker = user;
    for (int rule; (rule = find_waiting(waker, host, port)) >= 0;) {
        request_rules_wake(request_policy_rules(waker->policy), rule);
        int closed = session_gate_apply_rule(waker->gate, rule);
        journal_write(waker->session->journal, &(struct action){"system", NULL, "gate", "rule"},
                      json_pack("{so ss so*}", "rule", json_sprintf("requests[%d]", rule), "host",
                                host->name, "closed", closed ? json_integer(closed) : NULL));
    }
}

static void note_loaded_url(struct rule_waker *waker, struct span url) {
    struct host host;
    note_loaded(waker, &host, host_parse_url(url, &host));
}

static void on_request(void *user, struct paused_request *paused) {
    const struct rule_waker *waker = user;
    struct host host;
    if (waker->session->policy->requests.count)
        paused->wants_response |=
            find_waiting(waker, &host, host_parse_url(span_of(paused->url), &host)) >= 0;
    paused_request_pass(paused);
}

static void on_response(void *user, struct paused_request *paused) {
    if (paused->status)
        note_loaded_url(user, span_of(paused->url));
    paused_request_pass(paused);
}

/* A service worker or a client can answer for a host without the interceptor seeing a response. The
 * page that says why a request was blocked has the host's URL too, but nothing from it. */
static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    struct rule_waker *waker = user;
    (void)target;
    if (!waker->session->policy->requests.count ||
        !text_equals(event->method, "Network.responseReceived"))
        return;
    struct span response = cdp_find(event->params, "response");
    if (cdp_string_equals(cdp_find(response, "statusText"), INTERCEPTOR_BLOCKED) &&
        !span_equals(cdp_find(response, "fromServiceWorker"), "true"))
        return;
    struct error err;
    json_auto_t *url = cdp_parse(cdp_find(response, "url"), &err);
    note_loaded_url(waker, json_span(url));
}

struct rule_waker *rule_waker_new(struct session *session, struct tabs *tabs,
                                  const struct request_policy *policy, struct session_gate *gate) {
    static const struct tabs_events tabs_events = {.on_target_event = on_target_event};
    static const struct session_gate_events gate_events = {.on_websocket_allowed = note_loaded};
    struct rule_waker *waker = memory_new(sizeof *waker);
    *waker = (struct rule_waker){session, policy, gate};
    tabs_subscribe(tabs, &tabs_events, waker);
    session_gate_subscribe(gate, &gate_events, waker);
    return waker;
}

const struct part rule_waker_part = {.free = free};
const struct request_handler rule_waker_requests = {.on_request = on_request,
                                                    .on_response = on_response};
