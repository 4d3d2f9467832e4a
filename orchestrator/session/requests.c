#include "orchestrator/session/requests.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "orchestrator/session/approvals.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/echoes.h"
#include "orchestrator/session/network.h"
#include "orchestrator/session/request_uploads.h"
#include "orchestrator/session/resource_loads.h"
#include "orchestrator/session/secret_use.h"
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

const struct request_rules *requests_rules(const struct requests *requests) {
    return requests->rules;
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
    network_note_blocked(session->network, json_text_or(paused, "request.url", ""),
                         json_text_at(paused, "networkId"), reason);
    if (as_page)
        show_reason(session, id_of(paused), reason);
    else
        requests_fail(session, paused);
}

void requests_turn_away(struct session *session, const json_t *paused, const char *reason) {
    traffic_note_logged(session->traffic, json_text_at(paused, "networkId"));
    turn_away(session, paused, reason, is_navigation(paused));
}

struct refusal {
    const char *verdict, *rule, *reason;
    bool as_page;
};

static void refuse(struct session *session, const json_t *paused, struct refusal refusal) {
    traffic_log_refusal(
        session->traffic, json_text_at(paused, "networkId"),
        json_pack("{so so ss ss so}", "method",
                  json_clean(json_text_or(paused, "request.method", "")), "url",
                  session_url(session, span_of(json_text_or(paused, "request.url", ""))), "verdict",
                  refusal.verdict, "rule", refusal.rule, "reason", json_clean(refusal.reason)));
    turn_away(session, paused, refusal.reason, refusal.as_page);
}

static void refuse_by_rule(struct session *session, const json_t *paused,
                           struct request_verdict verdict) {
    const json_t *entry =
        json_array_get(json_at(session->policy, "requests"), (size_t)verdict.rule);
    bool ends = verdict.action == REQUEST_END;
    AUTO_FREE char *rule = memory_format("requests[%d]", verdict.rule);
    AUTO_FREE char *fields =
        json_at(entry, "fields") ? json_compact(json_at(entry, "fields")) : NULL;
    AUTO_FREE char *reason = memory_format(
        "the rule %s of the identity \"%s\" forbids %.20s at %s%s%.500s", rule,
        json_text_at(session->policy, "name"), json_text_or(paused, "request.method", ""),
        json_text_at(entry, "url"), fields ? " with the fields " : "", fields ? fields : "");
    refuse(session, paused,
           (struct refusal){ends ? "end" : "block", rule, reason, is_navigation(paused)});
    if (ends)
        session_end(session, "requestRule", reason, NULL);
}

void requests_refuse_response(struct session *session, const json_t *paused, const char *rule,
                              const char *reason) {
    refuse(session, paused, (struct refusal){"withhold", rule, reason, false});
}

void requests_let_go(struct session *session, const json_t *paused) {
    json_auto_t *onward = json_pack("{ss}", "requestId", id_of(paused));
    struct error err;
    bool ok = secret_use_in_request(session->secret_use, paused, onward, &err);
    if (ok && resource_loads_own(session->resource_loads, paused)) {
        ok = !json_at(onward, "interceptResponse") || !json_object_size(session->secrets.used) ||
             error_set(&err, ERR_DENIED,
                       "its response may repeat a secret; fetch it from the page instead");
        json_put(onward, "interceptResponse", json_true());
    }
    if (ok)
        cdp_call(session->pipe, NULL, "Fetch.continueRequest", json_incref(onward), NULL, NULL);
    else
        refuse(session, paused,
               (struct refusal){"block", "secrets", err.message, is_navigation(paused)});
}

/* A request that the rules have not refused, while its files are judged. */
struct passing {
    struct session *session;
    json_t *paused;
    struct request_body body;
    struct request_verdict verdict;
    size_t size;
};

static void passing_free(struct passing *passing) {
    request_body_clear(&passing->body);
    json_decref(passing->paused);
    free(passing);
}

static void on_files_judged(void *user, const struct error *failure) {
    struct passing *passing = user;
    struct session *session = passing->session;
    json_t *paused = passing->paused;
    if (failure)
        refuse(session, paused,
               (struct refusal){"block", "uploads", failure->message, is_navigation(paused)});
    else if (passing->verdict.action == REQUEST_APPROVE)
        approvals_ask(session->approvals, paused, passing->size, passing->verdict.rule);
    else
        requests_let_go(session, paused);
    passing_free(passing);
}

static void judge(struct requests *requests, json_t *paused, const struct cdp_message *event) {
    struct session *session = requests->session;
    const json_t *request = json_object_get(paused, "request");
    struct passing *passing = memory_new(sizeof *passing);
    *passing = (struct passing){session, json_incref(paused), .size = event->params.len};
    struct error err;
    bool is_read = json_text_at(request, "url") && request_body_read(request, &passing->body, &err);
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(request, "headers"), name, value)
        is_read &= json_is_string(value); /* else it was abridged */
    passing->verdict = request_rules_judge(requests->rules, request, &passing->body);
    if (!is_read) {
        refuse(session, paused,
               (struct refusal){"block", "requests", "it could not be read", false});
    } else if (passing->verdict.action > REQUEST_APPROVE) {
        refuse_by_rule(session, paused, passing->verdict);
    } else if (leaves_allowed_domains(requests, paused)) {
        refuse(session, paused,
               (struct refusal){"block", "allowedDomains",
                                "the page is outside this session's "
                                "browserSettings.allowedDomains; add its domain there",
                                false});
    } else {
        request_uploads_judge(session, request, &passing->body, event->is_abridged, on_files_judged,
                              passing);
        return;
    }
    passing_free(passing);
}

bool requests_event(struct requests *requests, const struct cdp_message *event) {
    struct session *session = requests->session;
    if (!text_equals(event->method, "Fetch.requestPaused"))
        return false;
    struct error err;
    char id[CDP_ID_SIZE];
    CDP_GET(event->params, "requestId", id);
    json_auto_t *paused = cdp_parse(event->params, &err);
    if (!paused)
        paused = json_pack("{ss}", "requestId", id);
    if (!json_at(paused, "responseStatusCode") && !json_at(paused, "responseErrorReason"))
        judge(requests, paused, event);
    else if (resource_loads_own(session->resource_loads, paused))
        resource_loads_take(session->resource_loads, paused);
    else
        echoes_check(session->echoes, paused);
    return true;
}

static void in_force(void *user, const struct cdp_message *reply) {
    struct session *session = ((struct requests *)user)->session;
    struct error err = {ERR_UNAVAILABLE, "the browser would not take the rules on requests"};
    if (session->state != SESSION_RUNNING)
        return;
    if (reply->error.data || !network_open(session->network, &err))
        session_end(session, "launchFailed", err.message, NULL);
    else
        control_send(session->control, json_pack("{ss}", "type", "started"));
}

/* The URL's pattern is always "*": Chromium's own matching would miss other spellings of a URL. */
static json_t *patterns_for(const struct requests *requests) {
    static const char *const with_bodies[] = {"Document", "XHR", "Fetch", "Ping", "Other"};
    if (sees_every_request(requests->session))
        return json_pack("[{ss}]", "urlPattern", "*");
    json_t *patterns = json_array();
    for (size_t i = 0; i < COUNT(with_bodies); i++)
        json_array_append_new(
            patterns, json_pack("{ss ss}", "urlPattern", "*", "resourceType", with_bodies[i]));
    return patterns;
}

void requests_start(struct requests *requests) {
    struct session *session = requests->session;
    struct error err;
    requests->rules = request_rules_new(session->policy, &err);
    if (!requests->rules || !host_list_init(&requests->allowed_domains,
                                            json_at(session->terms, "allowedDomains"), &err))
        session_end(session, "launchFailed", err.message, NULL);
    else
        cdp_call(session->pipe, NULL, "Fetch.enable",
                 json_pack("{so}", "patterns", patterns_for(requests)), in_force, requests);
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
