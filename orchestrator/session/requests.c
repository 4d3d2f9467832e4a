#include "orchestrator/session/requests.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/host.h"
#include "orchestrator/session/control.h"
#include "orchestrator/session/network.h"
#include "orchestrator/session/tabs.h"

struct requests {
    struct session *session;
    struct host_list allowed_domains;
};

static bool leaves_allowed_domains(const struct requests *requests, const json_t *paused) {
    struct url url = url_split(json_span(json_at(paused, "request.url")));
    struct host host;
    struct error err;
    return tabs_is_top_frame(requests->session->tabs, json_text_at(paused, "frameId")) &&
           !(host_parse(url.host, &host, &err) &&
             host_list_find(&requests->allowed_domains, &host, url_port(&url)));
}

bool requests_event(struct requests *requests, const struct cdp_message *event) {
    struct session *session = requests->session;
    if (!text_equals(event->method, "Fetch.requestPaused"))
        return false;
    struct error err;
    json_auto_t *paused = cdp_parse(event->params, &err);
    char id[CDP_ID_SIZE];
    CDP_GET(event->params, "requestId", id);
    if (paused && !leaves_allowed_domains(requests, paused)) {
        cdp_call(session->pipe, NULL, "Fetch.continueRequest", json_pack("{ss}", "requestId", id),
                 NULL, NULL);
        return true;
    }
    const char *url = json_text_or(paused, "request.url", "");
    session_log(session, &(struct action){"page", NULL, "browser", "request"},
                json_pack("{ss so ss ss}", "method", json_text_or(paused, "request.method", ""),
                          "url", url_for_log(span_of(url)), "verdict", "block", "rule",
                          "allowedDomains"));
    network_note_blocked(session->network, url,
                         "the page is outside this session's browserSettings.allowedDomains; add "
                         "its domain there");
    cdp_call(session->pipe, NULL, "Fetch.failRequest",
             json_pack("{ss ss}", "requestId", id, "errorReason", "BlockedByClient"), NULL, NULL);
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

void requests_start(struct requests *requests) {
    struct session *session = requests->session;
    struct error err;
    if (!host_list_init(&requests->allowed_domains, json_at(session->terms, "allowedDomains"),
                        &err))
        session_end(session, "launchFailed", err.message, NULL);
    else if (!requests->allowed_domains.count)
        in_force(requests, NULL);
    else
        cdp_call(
            session->pipe, NULL, "Fetch.enable",
            json_pack("{s[{ss ss}]}", "patterns", "urlPattern", "*", "resourceType", "Document"),
            in_force, requests);
}

struct requests *requests_new(struct session *session) {
    struct requests *requests = memory_new(sizeof *requests);
    requests->session = session;
    return requests;
}

void requests_free(struct requests *requests) {
    host_list_clear(&requests->allowed_domains);
    free(requests);
}
