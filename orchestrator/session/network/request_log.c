#include "orchestrator/session/network/request_log.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/journal.h"

#define MAX_OPEN 5000 /* past it, the oldest is logged as it stands */
#define REPORT_MS 250 /* how long a refusal waits for the page's report */

/* One leg of a request, as the page or the interceptor has told of it. */
struct leg {
    json_t *fields; /* of its entry so far; NULL if it is owed none */
    bool is_redirect;
    struct digest address; /* of a redirect's method and URL; "" if they are not known */
};

struct open_request {
    TAILQ_ENTRY(open_request) link;
    char id[CDP_ID_SIZE]; /* Network's */
    struct leg reported;
    int tab;
    bool is_form;
    bool is_supplied;
    char client[SESSION_KEY_SIZE]; /* whose script made it, or "" */
    bool has_refusal;              /* for a leg that has not been reported yet */
    struct leg refused;
    bool is_settled; /* its refusal has been logged, so what follows needs no entry */
};

struct request_log {
    struct session *session;
    struct watchdog *watchdog;
    const struct script_attribution *attribution;
    TAILQ_HEAD(request_list, open_request) open; /* the oldest first */
    size_t count;
    struct timer *reports_late;
    struct subscribers subscribers;
};

static struct open_request *find(const struct request_log *log, const char *id) {
    struct open_request *request = TAILQ_LAST(&log->open, request_list);
    while (request && !text_equals(request->id, id))
        request = TAILQ_PREV(request, request_list, link);
    return request;
}

/* Takes `fields`, and accepts NULL. */
static bool write_entry(struct request_log *log, const char *client, json_t *fields) {
    if (!fields)
        return false;
    if (client)
        json_put(fields, "byScript", json_true());
    struct action action = {client ? "agent" : "page", client, "browser", "request"};
    bool is_written = journal_write(log->session->journal, &action, fields);
    session_note_activity(log->session, ACTIVITY_NETWORK);
    return is_written;
}

static void write_reported(struct request_log *log, struct open_request *request) {
    if (request->is_supplied)
        json_object_set_new(request->reported.fields, "supplied", json_true());
    request->is_supplied = false;
    const char *client = request->client[0] ? request->client : NULL;
    json_auto_t *brief =
        json_pack("{sO* sO* sb}", "method", json_at(request->reported.fields, "method"), "resource",
                  json_at(request->reported.fields, "resource"), "byScript", client != NULL);
    char id[CDP_ID_SIZE]; /* an entry that fails ends the session, which may free the request */
    TEXT_SET(id, request->id);
    if (write_entry(log, client, take_json(&request->reported.fields)))
        SUBSCRIBERS_EMIT(&log->subscribers, request_log_events, on_logged, id, brief);
}

static void add_outcome(json_t *fields, struct span response, struct span error) {
    double status = 0;
    char text[100];
    if (cdp_number(cdp_find(response, "status"), &status) && status > 0 && status < 1000)
        json_put(fields, "status", json_integer((json_int_t)status));
    else
        json_put(fields, "error",
                 json_clean(cdp_string(error, text, sizeof text) ? text : "no answer was seen"));
    if (span_equals(cdp_find(response, "fromServiceWorker"), "true"))
        json_put(fields, "from", json_string("serviceWorker"));
    else if (span_equals(cdp_find(response, "fromDiskCache"), "true"))
        json_put(fields, "from", json_string("cache"));
}

static void end_leg(struct request_log *log, struct open_request *request, struct span response,
                    struct span error) {
    if (!request->reported.fields)
        return;
    add_outcome(request->reported.fields, response, error);
    write_reported(log, request);
}

static void close_request(struct request_log *log, struct open_request *request,
                          struct span response, struct span error) {
    TAILQ_REMOVE(&log->open, request, link);
    log->count--;
    end_leg(log, request, response, error);
    write_entry(log, NULL, request->refused.fields);
    free(request);
}

static void close_oldest(struct request_log *log) {
    close_request(log, TAILQ_FIRST(&log->open), (struct span){0}, (struct span){0});
}

static struct open_request *find_or_add(struct request_log *log, const char *id) {
    struct open_request *request = find(log, id);
    if (request)
        return request;
    if (log->count >= MAX_OPEN)
        close_oldest(log);
    request = memory_new(sizeof *request);
    TEXT_SET(request->id, id);
    TAILQ_INSERT_TAIL(&log->open, request, link);
    log->count++;
    return request;
}

static struct digest address_of(const char *method, const char *url) {
    AUTO_FREE char *both = memory_format("%s %s", method, url);
    return crypto_digest(span_of(both));
}

/* All legs of a request have one id. So the refusal of a redirect must not be taken for the leg
 * before it, whose end the page may not have reported yet. */
static bool is_refused_leg(const struct open_request *request) {
    const struct leg *reported = &request->reported, *refused = &request->refused;
    if (!request->has_refusal || !reported->fields)
        return false;
    if (!refused->is_redirect)
        return true;
    return reported->is_redirect &&
           (!refused->address.hex[0] || text_equals(refused->address.hex, reported->address.hex));
}

static void settle_refusal(struct request_log *log, struct open_request *request) {
    request->has_refusal = false;
    request->is_settled = true;
    if (!request->refused.fields) { /* it has been logged already */
        json_decref(take_json(&request->reported.fields));
        return;
    }
    json_object_update_new(request->reported.fields, take_json(&request->refused.fields));
    write_reported(log, request);
}

static const char *client_of(const struct request_log *log, const struct open_request *request,
                             const char *resource, struct span params) {
    /* What a script adds to a page, such as an image, is loaded by the page. */
    if (!text_has_word("Document Fetch XHR Ping WebSocket EventSource", resource))
        return NULL;
    const char *client =
        script_attribution_of_stack(log->attribution, cdp_find(params, "initiator.stack"));
    if (!client && request->is_form)
        client = script_attribution_of_form(log->attribution);
    return client;
}

static void begin_leg(struct request_log *log, const char *id, int tab, struct span params,
                      bool is_socket) {
    struct span written_url = cdp_find(params, is_socket ? "url" : "request.url");
    if (!span_starts(written_url, "\"http") && !span_starts(written_url, "\"ws"))
        return;
    watchdog_count(log->watchdog, WATCHDOG_REQUESTS);
    struct open_request *request = find_or_add(log, id);
    if (request->is_settled)
        return;
    char method[24] = "GET", resource[24] = "WebSocket";
    if (!is_socket) {
        CDP_GET(params, "request.method", method);
        CDP_GET(params, "type", resource);
    }
    struct error err;
    json_auto_t *url = cdp_parse(written_url, &err);
    struct leg *leg = &request->reported;
    json_decref(leg->fields);
    leg->fields = json_pack("{so so so so*}", "method", json_clean(method), "url",
                            journal_url(log->session->journal, json_span(url)), "resource",
                            json_clean(resource), "tab", tab ? json_integer(tab) : NULL);
    leg->is_redirect = cdp_find(params, "redirectResponse").data != NULL;
    if (leg->is_redirect)
        leg->address = address_of(method, url ? json_string_value(url) : "");
    request->tab = tab;
    request->is_form = text_equals(resource, "Document") && text_equals(method, "POST");
    TEXT_SET(request->client, client_of(log, request, resource, params));
    if (is_refused_leg(request))
        settle_refusal(log, request);
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    struct request_log *log = user;
    char id[CDP_ID_SIZE];
    struct span params = event->params, none = {0};
    if (!text_starts(event->method, "Network.") || !CDP_GET(params, "requestId", id))
        return;
    const char *name = event->method + strlen("Network.");
    bool has_answer = text_has_word("responseReceived webSocketHandshakeResponseReceived", name);
    struct open_request *request;
    if (text_equals(name, "requestWillBeSent")) {
        struct span redirect = cdp_find(params, "redirectResponse");
        if (redirect.data && (request = find(log, id)))
            end_leg(log, request, redirect, none);
        begin_leg(log, id, target->tab, params, false);
    } else if (text_equals(name, "webSocketCreated")) {
        begin_leg(log, id, target->tab, params, true);
    } else if (has_answer && (request = find(log, id))) {
        close_request(log, request, cdp_find(params, "response"), none);
    } else if (text_has_word("loadingFailed webSocketClosed", name) && (request = find(log, id))) {
        close_request(log, request, none, cdp_find(params, "errorText"));
    }
}

/* NULL if the handler has logged the refusal itself. */
static json_t *describe_refusal(const struct request_log *log, const struct paused_request *paused,
                                const struct request_refusal *refusal) {
    if (!refusal->verdict)
        return NULL;
    return json_pack("{so so ss ss so}", "method", json_clean(paused->method), "url",
                     journal_url(log->session->journal, span_of(paused->url)), "verdict",
                     refusal->verdict, "rule", refusal->rule, "reason",
                     json_clean(refusal->reason));
}

static void on_refused(void *user, const struct paused_request *paused,
                       const struct request_refusal *refusal) {
    struct request_log *log = user;
    json_t *fields = describe_refusal(log, paused, refusal);
    bool has_id = paused->network_id && strlen(paused->network_id) < CDP_ID_SIZE;
    struct open_request *request = has_id ? find_or_add(log, paused->network_id) : NULL;
    if (!request || request->is_settled || request->has_refusal) {
        write_entry(log, NULL, fields);
        return;
    }
    request->has_refusal = true;
    request->refused = (struct leg){.fields = fields, .is_redirect = paused->is_redirect};
    /* A response has the URL that was sent, which may differ from the one that the page knows. */
    if (paused->is_redirect && !paused->is_response)
        request->refused.address = address_of(paused->method, paused->url);
    if (is_refused_leg(request))
        settle_refusal(log, request);
    else
        timer_ensure(log->reports_late, REPORT_MS);
}

static void on_reports_late(void *user) {
    struct request_log *log = user;
    /* An entry that fails ends the session, which may refuse further requests and so change the
     * list. */
    json_auto_t *late = json_array();
    struct open_request *request;
    TAILQ_FOREACH (request, &log->open, link)
        if (request->refused.fields)
            json_array_append_new(late, take_json(&request->refused.fields));
    for (size_t i = 0; i < json_array_size(late); i++)
        write_entry(log, NULL, json_incref(json_array_get(late, i)));
}

void request_log_subscribe(struct request_log *log, const struct request_log_events *events,
                           void *user) {
    subscribers_add(&log->subscribers, events, user);
}

void request_log_note_supplied(struct request_log *log, const char *network_id) {
    find_or_add(log, network_id)->is_supplied = true; /* the page's report may come later */
}

static void on_form_sent(void *user, int tab, const char *key) {
    struct request_log *log = user;
    struct open_request *request;
    TAILQ_FOREACH (request, &log->open, link)
        if (request->is_form && request->tab == tab)
            TEXT_SET(request->client, key);
}

/* The buffers are as small as they can be, since the log needs no bodies. */
static void on_target_attached(void *user, const struct target *target) {
    struct request_log *log = user;
    cdp_call(log->session->pipe, target->session, "Network.enable",
             json_pack("{si si si}", "maxTotalBufferSize", 1, "maxResourceBufferSize", 1,
                       "maxPostDataSize", 1),
             NULL, NULL);
}

struct request_log *request_log_new(struct session *session, struct watchdog *watchdog,
                                    struct tabs *tabs, struct interceptor *interceptor,
                                    struct script_attribution *attribution) {
    static const struct tabs_events tabs_events = {.on_attached = on_target_attached,
                                                   .on_target_event = on_target_event};
    static const struct interceptor_events interceptor_events = {.on_refused = on_refused};
    static const struct script_attribution_events form_events = {.on_form_sent = on_form_sent};
    struct request_log *log = memory_new(sizeof *log);
    *log = (struct request_log){session, watchdog, .attribution = attribution};
    TAILQ_INIT(&log->open);
    log->reports_late = timer_new(session->loop, on_reports_late, log);
    tabs_subscribe(tabs, &tabs_events, log);
    interceptor_subscribe(interceptor, &interceptor_events, log);
    script_attribution_subscribe(attribution, &form_events, log);
    return log;
}

/* Logs the requests that got no answer. */
static void flush(void *user) {
    struct request_log *log = user;
    timer_stop(log->reports_late);
    while (log->count)
        close_oldest(log);
}

static void destroy(void *user) {
    struct request_log *log = user;
    for (struct open_request *each = TAILQ_FIRST(&log->open), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        json_decref(each->reported.fields);
        json_decref(each->refused.fields);
        free(each);
    }
    timer_free(log->reports_late);
    free(log);
}

const struct part request_log_part = {.flush = flush, .free = destroy};
