#include "orchestrator/session/requests.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/request_rules.h"
#include "orchestrator/session/approvals.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/network.h"
#include "orchestrator/session/tabs.h"
#include "orchestrator/session/traffic.h"

struct requests {
    struct session *session;
    struct host_list allowed_domains;
    struct request_rules *rules;
};

static bool sees_every_request(const struct session *session) {
    return json_array_size(json_at(session->policy, "requests")) ||
           json_object_size(session->secrets.rules);
}

bool requests_are_ruled(const struct requests *requests) {
    return requests->allowed_domains.count || sees_every_request(requests->session);
}

static bool is_navigation(const json_t *paused) {
    return text_equals(json_text_at(paused, "resourceType"), "Document");
}

static bool leaves_allowed_domains(const struct requests *requests, const json_t *paused) {
    struct url url = url_split(json_span(json_at(paused, "request.url")));
    struct host host;
    struct error err;
    return requests->allowed_domains.count && is_navigation(paused) &&
           tabs_is_top_frame(requests->session->tabs, json_text_at(paused, "frameId")) &&
           !(host_parse(url.host, &host, &err) &&
             host_list_find(&requests->allowed_domains, &host, url_port(&url)));
}

static void show_reason(struct session *session, const char *id, const char *reason) {
    AUTO_BYTES struct bytes page = {.limit = 64 * KIB};
    struct error err;
    bytes_format(&page, &err,
                 "<!doctype html><meta charset=utf-8><title>Blocked by Vitrine</title>"
                 "<body style=\"font: 18px/1.5 sans-serif; max-width: 40em; margin: 15vh auto; "
                 "padding: 0 1em\">"
                 "<h1>Blocked by Vitrine</h1><p>The request was not sent, because ");
    text_add_html(&page, span_of(reason), &err);
    bytes_format(&page, &err, ".</p>");
    AUTO_FREE char *body = crypto_base64(page.data, page.len);
    cdp_call(session->pipe, NULL, "Fetch.fulfillRequest",
             json_pack("{ss si ss s[{ss ss} {ss ss}] ss}", "requestId", id, "responseCode", 403,
                       "responsePhrase", "Blocked by Vitrine", "responseHeaders", "name",
                       "Content-Type", "value", "text/html", "name", "Cache-Control", "value",
                       "no-store", "body", body),
             NULL, NULL);
}

static const char *id_of(const json_t *paused) {
    return json_text_or(paused, "requestId", "");
}

void requests_fail(struct session *session, const json_t *paused) {
    cdp_call(session->pipe, NULL, "Fetch.failRequest",
             json_pack("{ss ss}", "requestId", id_of(paused), "errorReason", "BlockedByClient"),
             NULL, NULL);
}

static void turn_away(struct session *session, const json_t *paused, const char *reason,
                      bool as_page) {
    traffic_note_logged(session->traffic, json_text_at(paused, "networkId"));
    network_note_blocked(session->network, json_text_or(paused, "request.url", ""), reason);
    if (as_page)
        show_reason(session, id_of(paused), reason);
    else
        requests_fail(session, paused);
}

void requests_turn_away(struct session *session, const json_t *paused, const char *reason) {
    turn_away(session, paused, reason, is_navigation(paused));
}

struct refusal {
    const char *verdict, *rule, *reason;
    bool as_page;
};

static void refuse(struct session *session, const json_t *paused, struct refusal refusal) {
    session_log(session, &(struct action){"page", NULL, "browser", "request"},
                json_pack("{so so ss ss so}", "method",
                          json_clean(json_text_or(paused, "request.method", "")), "url",
                          session_url(session, span_of(json_text_or(paused, "request.url", ""))),
                          "verdict", refusal.verdict, "rule", refusal.rule, "reason",
                          json_clean(refusal.reason)));
    turn_away(session, paused, refusal.reason, refusal.as_page);
}

static void refuse_by_rule(struct session *session, const json_t *paused,
                           struct request_verdict verdict) {
    const json_t *entry =
        json_array_get(json_at(session->policy, "requests"), (size_t)verdict.rule);
    bool ends = verdict.action == REQUEST_END;
    AUTO_FREE char *rule = memory_format("requests[%d]", verdict.rule);
    AUTO_FREE char *reason =
        memory_format("the rule %s of the identity \"%s\" forbids %.20s at %s", rule,
                      json_text_at(session->policy, "name"),
                      json_text_or(paused, "request.method", ""), json_text_at(entry, "url"));
    refuse(session, paused,
           (struct refusal){ends ? "end" : "block", rule, reason, is_navigation(paused)});
    if (ends)
        session_end(session, "requestRule", reason, NULL);
}

void requests_let_go(struct session *session, const json_t *paused) {
    struct action use = session_act(session, "browser", "secret");
    __attribute__((cleanup(secrets_swap_clear))) struct secrets_swap swap = {0};
    struct error err;
    bool ok = !json_object_size(session->secrets.rules) ||
              secrets_swap(&session->secrets, json_object_get(paused, "request"),
                           json_object_get(paused, "redirectedRequestId") != NULL,
                           clock_wall_ms() / 1000, &swap, &err);
    for (void *at = json_object_iter(swap.names); ok && at;
         at = json_object_iter_next(swap.names, at))
        ok = session_log(
                 session, &use,
                 json_pack("{ss ss so}", "secret", json_object_iter_key(at), "use", "swap", "url",
                           session_url(session, json_span(json_at(paused, "request.url"))))) ||
             error_set(&err, ERR_UNAVAILABLE, "the use of a secret cannot be logged");
    if (!ok) {
        refuse(session, paused,
               (struct refusal){"block", "secrets", err.message, is_navigation(paused)});
        return;
    }
    AUTO_FREE char *body = swap.body.data ? crypto_base64(swap.body.data, swap.body.len) : NULL;
    cdp_call(session->pipe, NULL, "Fetch.continueRequest",
             json_pack("{ss ss* sO*}", "requestId", id_of(paused), "postData", body, "headers",
                       swap.headers),
             NULL, NULL);
}

bool requests_event(struct requests *requests, const struct cdp_message *event) {
    struct session *session = requests->session;
    if (!text_equals(event->method, "Fetch.requestPaused"))
        return false;
    struct error err;
    json_auto_t *paused = cdp_parse(event->params, &err);
    char id[CDP_ID_SIZE];
    CDP_GET(event->params, "requestId", id);
    struct request_verdict verdict =
        request_rules_judge(requests->rules, json_object_get(paused, "request"));
    json_auto_t *unread = paused ? NULL : json_pack("{ss}", "requestId", id);
    if (unread)
        refuse(session, unread,
               (struct refusal){"block", "requests", "it could not be read", false});
    else if (verdict.action > REQUEST_APPROVE)
        refuse_by_rule(session, paused, verdict);
    else if (leaves_allowed_domains(requests, paused))
        refuse(session, paused,
               (struct refusal){"block", "allowedDomains",
                                "the page is outside this session's "
                                "browserSettings.allowedDomains; add its domain there",
                                false});
    else if (verdict.action == REQUEST_APPROVE)
        approvals_ask(session->approvals, paused, event->params.len, verdict.rule);
    else
        requests_let_go(session, paused);
    return true;
}

static void in_force(void *user, const struct cdp_message *reply) {
    struct session *session = ((struct requests *)user)->session;
    struct error err = {ERR_UNAVAILABLE, "the browser would not take the rules on requests"};
    if (session->state != SESSION_RUNNING)
        return;
    if ((reply && reply->error.data) || !network_open(session->network, &err))
        session_end(session, "launchFailed", err.message, NULL);
    else
        control_send(session->control, json_pack("{ss}", "type", "started"));
}

/* The pattern is always "*": Chromium's own matching would miss other spellings of a URL. */
void requests_start(struct requests *requests) {
    struct session *session = requests->session;
    struct error err;
    requests->rules = request_rules_new(session->policy, &err);
    if (!requests->rules || !host_list_init(&requests->allowed_domains,
                                            json_at(session->terms, "allowedDomains"), &err))
        session_end(session, "launchFailed", err.message, NULL);
    else if (!requests_are_ruled(requests))
        in_force(requests, NULL);
    else
        cdp_call(session->pipe, NULL, "Fetch.enable",
                 json_pack("{s[{ss ss*}]}", "patterns", "urlPattern", "*", "resourceType",
                           sees_every_request(session) ? NULL : "Document"),
                 in_force, requests);
}

struct requests *requests_new(struct session *session) {
    struct requests *requests = memory_new(sizeof *requests);
    requests->session = session;
    return requests;
}

void requests_free(struct requests *requests) {
    host_list_clear(&requests->allowed_domains);
    request_rules_free(requests->rules);
    free(requests);
}
