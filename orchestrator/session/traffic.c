#include "orchestrator/session/traffic.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/authorship.h"
#include "orchestrator/session/guard.h"
#include "orchestrator/session/jar.h"
#include "orchestrator/session/network.h"
#include "orchestrator/session/watchdog.h"

#define MAX_OPEN 5000 /* past it, the oldest is logged as it stands */
#define REPORT_MS 250 /* how long a refusal waits for the page to say whose request it was */

struct traffic {
    struct session *session;
    json_t *open;   /* by Network's id: the fields so far, or null if it needs no entry */
    json_t *paused; /* by Fetch's id: {url, networkId} */
    struct timer *late;
};

void traffic_attach(struct traffic *traffic, const char *cdp_session) {
    cdp_call(traffic->session->pipe, cdp_session, "Network.enable",
             json_pack("{si si si}", "maxTotalBufferSize", 1, "maxResourceBufferSize", 1,
                       "maxPostDataSize", 1),
             NULL, NULL);
}

static void close_request(struct traffic *traffic, const char *id, struct span response,
                          struct span error) {
    json_t *fields = json_incref(json_object_get(traffic->open, id));
    double status = 0;
    char text[100];
    json_object_del(traffic->open, id);
    if (!json_at(fields, "url")) {
        json_decref(fields);
        return;
    }
    if (cdp_number(cdp_find(response, "status"), &status) && status > 0 && status < 1000)
        json_put(fields, "status", json_integer((json_int_t)status));
    else if (!json_at(fields, "verdict"))
        json_put(fields, "error",
                 json_clean(cdp_string(error, text, sizeof text) ? text : "no answer was seen"));
    if (span_equals(cdp_find(response, "fromServiceWorker"), "true"))
        json_put(fields, "from", json_string("serviceWorker"));
    else if (span_equals(cdp_find(response, "fromDiskCache"), "true"))
        json_put(fields, "from", json_string("cache"));
    json_auto_t *key = json_incref(json_object_get(fields, "key"));
    json_object_del(fields, "key");
    session_log(
        traffic->session,
        &(struct action){key ? "agent" : "page", json_string_value(key), "browser", "request"},
        fields);
    jar_note_activity(traffic->session->jar);
}

static void log_refused(struct traffic *traffic, const char *id) {
    close_request(traffic, id, (struct span){0}, (struct span){0});
    json_object_set_new(traffic->open, id, json_null());
}

static void close_oldest(struct traffic *traffic) {
    char id[CDP_ID_SIZE];
    TEXT_SET(id, json_object_iter_key(json_object_iter(traffic->open)));
    close_request(traffic, id, (struct span){0}, (struct span){0});
}

static json_t *logged_url(const struct session *session, struct span written) {
    struct error err;
    json_auto_t *url = written.data ? cdp_parse(written, &err) : NULL;
    return session_url(session, json_span(url));
}

static bool is_form(const char *resource, const char *method) {
    return text_equals(resource, "Document") && text_equals(method, "POST");
}

static void put_client(json_t *fields, const char *key) {
    json_put(fields, "key", json_string(key));
    json_put(fields, "byScript", json_true());
}

static void open_request(struct traffic *traffic, const char *id, int tab, struct span params,
                         bool is_socket) {
    char method[24] = "GET", resource[24] = "WebSocket";
    struct span url = cdp_find(params, is_socket ? "url" : "request.url");
    if (!span_starts(url, "\"http") && !span_starts(url, "\"ws"))
        return;
    watchdog_count(traffic->session->watchdog, WATCHDOG_REQUESTS);
    if (json_is_null(json_object_get(traffic->open, id)))
        return;
    if (!is_socket) {
        CDP_GET(params, "request.method", method);
        CDP_GET(params, "type", resource);
    }
    if (json_object_size(traffic->open) >= MAX_OPEN)
        close_oldest(traffic);
    json_t *fields = json_pack("{so so so so*}", "method", json_clean(method), "url",
                               logged_url(traffic->session, url), "resource", json_clean(resource),
                               "tab", tab ? json_integer(tab) : NULL);
    json_object_set(fields, "supplied", json_at(json_object_get(traffic->open, id), "supplied"));
    const char *client =
        authorship_client_of(traffic->session->authorship, cdp_find(params, "initiator.stack"));
    if (!client && is_form(resource, method))
        client = authorship_client_of_form(traffic->session->authorship);
    /* What a script adds to a page, the page then loads. */
    if (client && text_has_word("Document Fetch XHR Ping WebSocket EventSource", resource))
        put_client(fields, client);
    if (json_at(json_object_get(traffic->open, id), "verdict"))
        json_object_update(fields, json_object_get(traffic->open, id));
    json_object_set_new(traffic->open, id, fields);
    if (json_at(fields, "verdict"))
        log_refused(traffic, id);
}

void traffic_event(struct traffic *traffic, int tab, const struct cdp_message *event) {
    char id[CDP_ID_SIZE];
    struct span params = event->params, none = {0};
    if (!text_starts(event->method, "Network.") || !CDP_GET(params, "requestId", id))
        return;
    const char *name = event->method + strlen("Network.");
    if (text_equals(name, "requestWillBeSent")) {
        struct span redirect = cdp_find(params, "redirectResponse");
        if (redirect.data && !json_is_null(json_object_get(traffic->open, id)))
            close_request(traffic, id, redirect, none);
        open_request(traffic, id, tab, params, false);
    } else if (text_equals(name, "webSocketCreated")) {
        open_request(traffic, id, tab, params, true);
    } else if (text_equals(name, "responseReceived") ||
               text_equals(name, "webSocketHandshakeResponseReceived")) {
        close_request(traffic, id, cdp_find(params, "response"), none);
    } else if (text_equals(name, "loadingFailed") || text_equals(name, "webSocketClosed")) {
        close_request(traffic, id, none, cdp_find(params, "errorText"));
    }
}

void traffic_note_form(struct traffic *traffic, int tab) {
    const char *id, *client = authorship_client_of_form(traffic->session->authorship);
    json_t *fields;
    json_object_foreach (traffic->open, id, fields)
        if (client && json_int_or(fields, "tab", 0) == tab &&
            is_form(json_text_at(fields, "resource"), json_text_at(fields, "method")))
            put_client(fields, client);
}

void traffic_note_logged(struct traffic *traffic, const char *network_id) {
    if (network_id && strlen(network_id) < CDP_ID_SIZE &&
        json_object_size(traffic->open) < MAX_OPEN)
        json_object_set_new(traffic->open, network_id, json_null());
}

static void on_report_late(void *user) {
    struct traffic *traffic = user;
    json_auto_t *all = json_copy(traffic->open);
    const char *id;
    json_t *fields;
    json_object_foreach (all, id, fields)
        if (json_at(fields, "verdict"))
            log_refused(traffic, id);
}

void traffic_log_refusal(struct traffic *traffic, const char *network_id, json_t *fields) {
    json_t *known = network_id ? json_object_get(traffic->open, network_id) : NULL;
    if (json_at(known, "url")) {
        json_object_update_new(known, fields);
        log_refused(traffic, network_id);
    } else if (network_id && !json_is_null(known) && strlen(network_id) < CDP_ID_SIZE &&
               json_object_size(traffic->open) < MAX_OPEN) {
        json_object_set_new(traffic->open, network_id, fields);
        timer_ensure(traffic->late, REPORT_MS);
    } else {
        session_log(traffic->session, &(struct action){"page", NULL, "browser", "request"}, fields);
    }
}

void traffic_flush(struct traffic *traffic) {
    timer_stop(traffic->late);
    while (json_object_size(traffic->open))
        close_oldest(traffic);
}

void traffic_note_paused(struct traffic *traffic, const struct cdp_message *event) {
    char id[CDP_ID_SIZE], network_id[CDP_ID_SIZE];
    if (!text_equals(event->method, "Fetch.requestPaused") ||
        !CDP_GET(event->params, "requestId", id))
        return;
    CDP_GET(event->params, "networkId", network_id);
    if (json_object_size(traffic->paused) >= MAX_OPEN)
        json_object_del(traffic->paused, json_object_iter_key(json_object_iter(traffic->paused)));
    json_object_set_new(
        traffic->paused, id,
        json_pack("{so ss}", "url",
                  logged_url(traffic->session, cdp_find(event->params, "request.url")), "networkId",
                  network_id));
}

void traffic_note_refused(struct traffic *traffic, const char *fetch_id, const char *reason) {
    const json_t *paused = json_object_get(traffic->paused, fetch_id);
    network_note_blocked(traffic->session->network, json_text_or(paused, "url", ""),
                         json_text_at(paused, "networkId"), reason);
}

bool traffic_note_command(struct traffic *traffic, const struct cdp_command *command,
                          const char *key) {
    char id[CDP_ID_SIZE];
    double status = 0;
    if (!guard_supplies_response(command))
        return true;
    cdp_string(cdp_find_last(command->message->params, "requestId"), id, sizeof id);
    const json_t *paused = json_object_get(traffic->paused, id);
    const char *network_id = json_text_or(paused, "networkId", "");
    json_t *fields = json_pack("{ss}", "url", json_text_or(paused, "url", "(unknown)"));
    if (cdp_number(cdp_find_last(command->message->params, "responseCode"), &status) &&
        status > 0 && status < 1000)
        json_put(fields, "status", json_integer((json_int_t)status));
    if (json_at(command->params, "url"))
        json_put(fields, "fetchedFrom",
                 session_url(traffic->session, json_span(json_at(command->params, "url"))));
    if (*network_id && !json_object_get(traffic->open, network_id) &&
        json_object_size(traffic->open) < MAX_OPEN)
        json_object_set_new(traffic->open, network_id,
                            json_object()); /* the pause can come first */
    json_object_set_new(json_object_get(traffic->open, network_id), "supplied", json_true());
    return session_log(traffic->session, &(struct action){"agent", key, "relay", "fulfill"},
                       fields);
}

struct traffic *traffic_new(struct session *session) {
    struct traffic *traffic = memory_new(sizeof *traffic);
    *traffic = (struct traffic){session, json_object(), json_object(),
                                timer_new(session->loop, on_report_late, traffic)};
    return traffic;
}

void traffic_free(struct traffic *traffic) {
    json_decref(traffic->open);
    json_decref(traffic->paused);
    timer_free(traffic->late);
    free(traffic);
}
