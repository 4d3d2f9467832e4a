#include "orchestrator/session/network/request_policy.h"

#include "base/memory.h"
#include "orchestrator/session/core/journal.h"

#include <sys/param.h>

struct request_policy {
    struct session *session;
    const struct tabs *tabs;
    struct flags *flags;
    struct request_rules *rules;
    json_t *clues; /* NULL if the rules need every request */
    struct host_list allowed_domains;
};

struct request_rules *request_policy_rules(const struct request_policy *policy) {
    return policy->rules;
}

/* A very large request comes with null in the place of each long string. */
static bool has_whole_head(const struct paused_request *paused) {
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(paused->request, "headers"), name, value)
        if (!json_is_string(value))
            return false;
    return json_text_at(paused->request, "url") != NULL;
}

static bool leaves_allowed_domains(const struct request_policy *policy,
                                   const struct paused_request *paused) {
    if (!policy->allowed_domains.count || !paused->is_navigation)
        return false;
    if (!tabs_is_top_frame(policy->tabs, json_text_at(paused->params, "frameId")))
        return false;
    struct host host;
    int port = host_parse_url(span_of(paused->url), &host);
    return !port || !host_list_find(&policy->allowed_domains, &host, port);
}

/* The rule's fields as the policy writes them, or NULL if it has none. The caller frees it. */
static char *describe_fields(const struct request_rule *rule) {
    json_auto_t *fields = json_object();
    for (size_t i = 0; i < rule->fields.count; i++)
        json_object_set_new(fields, rule->fields.items[i].name,
                            json_string(rule->fields.items[i].value));
    return rule->fields.count ? json_compact(fields) : NULL;
}

static void refuse_by_rule(struct request_policy *policy, struct paused_request *paused,
                           struct request_verdict verdict) {
    struct session *session = policy->session;
    const struct request_rule *rule = &session->policy->requests.items[verdict.rule];
    bool ends_session = verdict.action == REQUEST_END;
    AUTO_FREE char *name = memory_format("requests[%d]", verdict.rule);
    AUTO_FREE char *fields = describe_fields(rule);
    AUTO_FREE char *reason =
        memory_format("the rule %s of the identity \"%s\" forbids %.20s at %s%s%.500s", name,
                      session->policy->name, paused->method, rule->url,
                      fields ? " with the fields " : "", fields ? fields : "");
    paused_request_refuse(
        paused, &(struct request_refusal){ends_session ? "end" : "block", name, reason, true});
    if (ends_session)
        session_end(session, "requestRule", reason, NULL);
}

static void flag_by_rule(struct request_policy *policy, int rule, const char *method,
                         struct span address) {
    json_t *url = journal_url(policy->session->journal, address);
    struct span query = json_span(url), place = span_cut(&query, '?');
    AUTO_FREE char *name = memory_format("requests[%d]", rule);
    AUTO_FREE char *message = memory_format("%.20s %.*s matches the rule %s", method,
                                            (int)MIN(place.len, 400), place.data, name);
    flags_raise(policy->flags, (struct flag){FLAG_RULE, message, message,
                                             json_pack("{ss so}", "rule", name, "url", url)});
}

/* The gate sees to it that a WebSocket is refused, but cannot tell whether it is to be flagged. */
static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    struct request_policy *policy = user;
    (void)target;
    if (!policy->rules || !text_equals(event->method, "Network.webSocketCreated"))
        return;
    struct error err;
    struct host host;
    json_auto_t *address = cdp_parse(cdp_find(event->params, "url"), &err);
    int port = host_parse_url(json_span(address), &host);
    if (!port)
        return;
    struct request_verdict verdict =
        request_rules_judge_websocket(policy->rules, &host, port, json_span(address));
    if (verdict.action == REQUEST_FLAG)
        flag_by_rule(policy, verdict.rule, "A WebSocket to", json_span(address));
}

static void on_request(void *user, struct paused_request *paused) {
    static const struct request_refusal unreadable = {"block", "requests", "it could not be read",
                                                      false};
    static const struct request_refusal outside = {
        "block", "allowedDomains",
        "the page is outside this session's browserSettings.allowedDomains; add its domain there",
        false};
    struct request_policy *policy = user;
    struct error err;
    const struct request_body *body =
        has_whole_head(paused) ? paused_request_body(paused, &err) : NULL;
    if (!body) {
        paused_request_refuse(paused, &unreadable);
        return;
    }
    struct request_verdict verdict = request_rules_judge(policy->rules, paused->request, body);
    if (verdict.action == REQUEST_FLAG)
        flag_by_rule(policy, verdict.rule, paused->method, span_of(paused->url));
    if (verdict.action == REQUEST_APPROVE)
        snprintf(paused->approval_rule, sizeof paused->approval_rule, "requests[%d]", verdict.rule);
    if (verdict.action > REQUEST_APPROVE)
        refuse_by_rule(policy, paused, verdict);
    else if (leaves_allowed_domains(policy, paused))
        paused_request_refuse(paused, &outside);
    else
        paused_request_pass(paused);
}

static bool needs_every_request(void *user) {
    return !((const struct request_policy *)user)->clues;
}

static json_t *url_clues(void *user) {
    return ((const struct request_policy *)user)->clues;
}

static bool read_allowed_domains(struct request_policy *policy, struct error *err) {
    const json_t *domains = policy->session->config.allowed_domains;
    size_t count = json_array_size(domains);
    AUTO_FREE const char **items = memory_new((count + 1) * sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = json_string_value(json_array_get(domains, i));
    struct text_list list = {items, count};
    return host_list_init(&policy->allowed_domains, &list, err);
}

static void start(void *user) {
    struct request_policy *policy = user;
    struct error err;
    policy->rules = request_rules_new(&policy->session->policy->requests, &err);
    if (!policy->rules || !read_allowed_domains(policy, &err))
        session_end(policy->session, "launchFailed", err.message, NULL);
    else
        policy->clues = request_rules_clues(policy->rules);
}

struct request_policy *request_policy_new(struct session *session, struct tabs *tabs,
                                          struct flags *flags) {
    static const struct tabs_events events = {.on_target_event = on_target_event};
    struct request_policy *policy = memory_new(sizeof *policy);
    *policy = (struct request_policy){.session = session, .tabs = tabs, .flags = flags};
    tabs_subscribe(tabs, &events, policy);
    return policy;
}

static void destroy(void *user) {
    struct request_policy *policy = user;
    host_list_clear(&policy->allowed_domains);
    request_rules_free(policy->rules);
    json_decref(policy->clues);
    free(policy);
}

const struct part request_policy_part = {.start = start, .free = destroy};
const struct request_handler request_policy_requests = {
    .needs_every_request = needs_every_request, .url_clues = url_clues, .on_request = on_request};
