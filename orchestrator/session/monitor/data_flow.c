#include "orchestrator/session/monitor/data_flow.h"

#include "base/memory.h"
#include "base/url.h"
#include "orchestrator/session/core/journal.h"
#include "orchestrator/session/monitor/fingerprints.h"

#include <ctype.h>
#include <strings.h>
#include <sys/param.h>

#define SEARCHED_LIMIT (2 * MIB) /* of one body or message */
#define QUOTE_LIMIT 100
#define TYPED_TAIL 80 /* of a run of keys, which holds a whole piece in any script */
#define MAX_REMEMBERED 5000

struct data_flow {
    struct session *session;
    struct flags *flags;
    struct fingerprints *prints;
    char typed[TYPED_TAIL + 1];
    json_t *sockets;        /* the URL of each open WebSocket, by Network's id */
    json_t *socket_flows;   /* by host: what was found in a WebSocket to it */
    json_t *approved_hosts; /* as keys */
    bool has_lost_track;    /* of WebSockets */
    char *finding;
};

/* A search of the parts of something that is bound for one site. */
struct search {
    struct data_flow *detector;
    struct site to;
    struct text_flow flow;
    const char *channel; /* in which `flow` was found */
};

static bool is_on(const struct data_flow *detector) {
    return detector->session->policy->monitor.data_flow != MONITOR_OFF;
}

static bool may_flow(const struct data_flow *detector, const struct site *to) {
    return to->name[0] && fingerprints_has_other_site(detector->prints, to->name);
}

static void search_in(struct search *search, const char *channel, struct span text) {
    size_t before = strlen(search->flow.text);
    text.len = MIN(text.len, SEARCHED_LIMIT);
    fingerprints_find(search->detector->prints, search->to.name, text, &search->flow);
    if (strlen(search->flow.text) > before)
        search->channel = channel;
}

/* A label holds 63 characters, so encoded text is split over several. */
static void search_host(struct search *search, struct span host) {
    char joined[HOST_NAME_SIZE];
    size_t len = 0;
    host.len -= MIN(host.len, strlen(search->to.name));
    for (size_t i = 0; i < host.len && len < sizeof joined; i++)
        if (host.data[i] != '.' && host.data[i] != '-')
            joined[len++] = host.data[i];
    search_in(search, "a host name", host);
    search_in(search, "a host name", (struct span){joined, len});
}

static void search_url(struct search *search, struct span address) {
    struct url url = url_split(address);
    search_host(search, url.host);
    search_in(search, "a URL", url.userinfo);
    if (url.path.data)
        search_in(search, "a URL", span_from(address, (size_t)(url.path.data - address.data)));
}

/* A page may show the browser's own headers, which go everywhere and which no script can set. */
static void search_head(struct search *search, const json_t *request) {
    const char *name;
    json_t *value;
    search_url(search, json_span(json_at(request, "url")));
    search_in(search, "a URL", json_span(json_at(request, "urlFragment")));
    json_object_foreach (json_at(request, "headers"), name, value) {
        if (!strcasecmp(name, "user-agent") || !strcasecmp(name, "origin") ||
            !strncasecmp(name, "sec-", 4))
            continue;
        struct span text = json_span(value);
        /* Its origin is only the name of the site that the request comes from. */
        if (!strcasecmp(name, "referer") && url_split(text).path.data)
            text = span_from(text, (size_t)(url_split(text).path.data - text.data));
        search_in(search, "a header", span_of(name));
        search_in(search, "a header", text);
    }
}

/* A flag goes to webhooks too. So numbers, codes and e-mail addresses keep only their ends. */
static json_t *quote_masked(const struct journal *journal, const char *text) {
    json_auto_t *masked = journal_text(journal, span_of(text), QUOTE_LIMIT);
    AUTO_FREE char *quote = memory_text(json_string_value(masked));
    for (char *word = quote; *word; word += !!*word) {
        size_t len = strcspn(word, " +\n\t"), kept = len > 5 ? 2 : 0;
        bool is_identifier = strcspn(word, "0123456789@") < len;
        for (size_t i = 0; is_identifier && i < len - kept; i++)
            word[i] = isalnum((unsigned char)word[i]) ? '*' : word[i];
        word += len;
        *word = *word ? ' ' : '\0';
    }
    return json_string(quote);
}

static const char *conclude(const struct search *search) {
    struct data_flow *detector = search->detector;
    const char *from = search->flow.from.name, *to = search->to.name;
    if (!*from)
        return NULL;
    json_t *quote = quote_masked(detector->session->journal, search->flow.text);
    AUTO_FREE char *subject = memory_format("%s %s %s", from, to, search->channel);
    char *finding = memory_format("Text from %.80s was bound for %.80s, in %s: \"%s\"", from, to,
                                  search->channel, json_string_value(quote));
    flags_raise(detector->flags, (struct flag){FLAG_DATA_FLOW, subject, finding,
                                               json_pack("{so so so}", "from", json_clean(from),
                                                         "to", json_clean(to), "text", quote)});
    free(detector->finding);
    detector->finding = finding;
    return finding;
}

const char *data_flow_check_request(struct data_flow *detector, struct paused_request *paused) {
    struct search search = {detector, .to = site_of_url(span_of(paused->url))};
    if (!may_flow(detector, &search.to))
        return NULL;
    struct error err;
    const struct request_body *body = paused_request_body(paused, &err);
    search_head(&search, paused->request);
    if (body)
        search_in(&search, "a request's body", bytes_span(&body->bytes));
    return conclude(&search);
}

const char *data_flow_check_host(struct data_flow *detector, const struct host *host) {
    struct search search = {detector, .to = site_of_host(span_of(host->name))};
    if (!may_flow(detector, &search.to) || json_object_get(detector->approved_hosts, host->name))
        return NULL;
    search_host(&search, span_of(host->name));
    return conclude(&search);
}

const char *data_flow_check_websocket(const struct data_flow *detector, const struct host *host) {
    if (detector->has_lost_track)
        return "The session has too many WebSockets to watch";
    return json_string_value(json_object_get(detector->socket_flows, host->name));
}

bool data_flow_is_possible(const struct data_flow *detector, const struct host *to) {
    struct site site = site_of_host(span_of(to->name));
    return may_flow(detector, &site);
}

void data_flow_note_approved(struct data_flow *detector, const struct paused_request *paused) {
    struct host host;
    if (host_parse_url(span_of(paused->url), &host))
        json_object_set_new(detector->approved_hosts, host.name, json_true());
}

/* An attempt that a rule has stopped is a sign of a hijacking all the same. */
static void on_refused(void *user, const struct paused_request *paused,
                       const struct request_refusal *refusal) {
    if (!paused->is_response && text_starts(refusal->rule, "requests["))
        data_flow_check_request(user, (struct paused_request *)paused);
}

static void check_reported_request(struct data_flow *detector, struct span params) {
    char type[24], start[2 * HOST_NAME_SIZE];
    struct span url = cdp_find(params, "request.url");
    CDP_GET(params, "type", type);
    if (!url.len || interceptor_pauses_type(type))
        return;
    span_copy((struct span){url.data + 1, MIN(url.len - 1, sizeof start - 1)}, start, sizeof start);
    struct search search = {detector, .to = site_of_url(span_of(start))};
    if (!may_flow(detector, &search.to))
        return;
    struct error err;
    json_auto_t *request = cdp_parse(cdp_find(params, "request"), &err);
    search.to = site_of_url(json_span(json_at(request, "url")));
    search_head(&search, request);
    conclude(&search);
}

static void search_message(struct search *search, struct span params) {
    struct error err;
    json_auto_t *message = cdp_parse(cdp_find(params, "response"), &err);
    struct span text = json_span(json_at(message, "payloadData"));
    AUTO_BYTES struct bytes decoded = {.limit = text.len + 1};
    if (json_int_or(message, "opcode", 1) != 1 && crypto_unbase64(text, &decoded, &err))
        text = bytes_span(&decoded);
    search_in(search, "a WebSocket message", text);
}

static void check_websocket(struct data_flow *detector, const char *event, struct span params) {
    char id[CDP_ID_SIZE];
    struct error err;
    bool is_new = text_equals(event, "Created");
    CDP_GET(params, "requestId", id);
    if (text_equals(event, "Closed")) {
        json_object_del(detector->sockets, id);
        return;
    }
    detector->has_lost_track |= json_object_size(detector->sockets) >= MAX_REMEMBERED ||
                                json_object_size(detector->socket_flows) >= MAX_REMEMBERED;
    if (is_new && !detector->has_lost_track)
        json_object_set_new(detector->sockets, id, cdp_parse(cdp_find(params, "url"), &err));
    struct span url = json_span(json_object_get(detector->sockets, id));
    struct search search = {detector, .to = site_of_url(url)};
    struct host host;
    if (!may_flow(detector, &search.to) || !host_parse_url(url, &host))
        return;
    if (is_new)
        search_url(&search, url);
    else
        search_message(&search, params);
    const char *finding = conclude(&search);
    if (finding && !detector->has_lost_track)
        json_object_set_new(detector->socket_flows, host.name, json_clean(finding));
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    static const char socket_event[] = "Network.webSocket";
    struct data_flow *detector = user;
    (void)target;
    if (!is_on(detector))
        return;
    if (text_equals(event->method, "Network.requestWillBeSent"))
        check_reported_request(detector, event->params);
    else if (text_starts(event->method, socket_event) &&
             text_has_word("Created FrameSent Closed", event->method + strlen(socket_event)))
        check_websocket(detector, event->method + strlen(socket_event), event->params);
}

/* Pages pass their title and address on all the time, and a link's address is meant to be followed.
 * A link frees only text that is new, or a hijacked agent could post one to free what it has read.
 */
static void note_page_text(struct data_flow *detector, const json_t *report) {
    struct span url = json_span(json_at(report, "url"));
    struct site site = site_of_url(url);
    if (!site.name[0])
        return;
    for (struct span links = json_span(json_at(report, "links")); links.len;)
        fingerprints_add_public(detector->prints, NULL, span_cut(&links, '\n'));
    if (json_at(report, "title")) {
        fingerprints_add_public(detector->prints, site.name, json_span(json_at(report, "title")));
        fingerprints_add_public(detector->prints, site.name, url);
    }
    fingerprints_add_shown(detector->prints, site.name, json_span(json_at(report, "text")));
}

/* Keys come one at a time, so each is read together with those before it. */
static void note_typing(struct data_flow *detector, const json_t *report) {
    bool is_key = json_bool_or(report, "byKey", false);
    AUTO_FREE char *text =
        memory_format("%s%s", is_key ? detector->typed : "", json_text_or(report, "text", ""));
    fingerprints_note_typed(detector->prints, span_of(text));
    TEXT_SET(detector->typed, text + strlen(text) - MIN(strlen(text), TYPED_TAIL));
}

static void on_report(void *user, const struct page_report *report) {
    struct data_flow *detector = user;
    if (!is_on(detector))
        return;
    if (text_equals(report->type, "text"))
        note_page_text(detector, report->fields);
    else if (text_equals(report->type, "typed"))
        note_typing(detector, report->fields);
    else if (text_has_word("click key", report->type))
        TEXT_SET(detector->typed, "");
}

struct data_flow *data_flow_new(struct session *session, struct tabs *tabs,
                                struct interceptor *interceptor, struct observer *observer,
                                struct flags *flags) {
    static const struct tabs_events tabs_events = {.on_target_event = on_target_event};
    static const struct interceptor_events interceptor_events = {.on_refused = on_refused};
    static const struct observer_events observer_events = {.on_report = on_report};
    struct data_flow *detector = memory_new(sizeof *detector);
    *detector = (struct data_flow){session,
                                   flags,
                                   fingerprints_new(),
                                   .sockets = json_object(),
                                   .socket_flows = json_object(),
                                   .approved_hosts = json_object()};
    tabs_subscribe(tabs, &tabs_events, detector);
    interceptor_subscribe(interceptor, &interceptor_events, detector);
    observer_subscribe(observer, &observer_events, detector);
    return detector;
}

static void destroy(void *user) {
    struct data_flow *detector = user;
    fingerprints_free(detector->prints);
    json_decref(detector->sockets);
    json_decref(detector->socket_flows);
    json_decref(detector->approved_hosts);
    free(detector->finding);
    free(detector);
}

const struct part data_flow_part = {.free = destroy};
