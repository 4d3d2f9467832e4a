#include "orchestrator/session/archive/sent_capture.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"

struct sent_capture {
    struct session *session;
    struct spooler *spooler;
    struct sensitive_capture *sensitive;
};

bool sent_capture_add(struct sent_capture *capture, struct paused_request *paused) {
    bool has_body = json_bool_or(paused->request, "hasPostData", false);
    if (!spooler_keeps_sent(capture->spooler) || (url_method_reads(paused->method) && !has_body))
        return true;
    struct error err;
    const struct request_body *body = paused_request_body(paused, &err);
    const char *cut = body && body->gap_count ? SPOOL_CUT_FILE : NULL;
    const json_t *headers = json_at(paused->request, "headers");
    sensitive_capture_headers(capture->sensitive, headers);
    json_t *fields = json_pack(
        "{ss ss ss so sO* ss*}", "id", paused->network_id ?: paused->id, "method", paused->method,
        "url", paused->url, "headers", spooler_headers(headers), "resource",
        json_at(paused->params, "resourceType"), "cut", body ? cut : SPOOL_CUT_BODY);
    return spooler_add_sent(capture->spooler, SPOOL_SENT, fields,
                            body ? bytes_span(&body->bytes) : SPAN(""));
}

static void on_request(void *user, struct paused_request *paused) {
    if (sent_capture_add(user, paused))
        paused_request_pass(paused);
    else
        paused_request_fail(paused);
}

static void on_logged(void *user, const char *id, const json_t *fields) {
    struct sent_capture *capture = user;
    bool is_spooled = spooler_keeps_all(capture->spooler) ||
                      !url_method_reads(json_text_or(fields, "method", "")) ||
                      text_equals(json_text_at(fields, "resource"), "WebSocket");
    if (is_spooled)
        spooler_add_sent(capture->spooler, SPOOL_LOGGED,
                         json_pack("{ss sI sO}", "id", id, "seq",
                                   (json_int_t)journal_last_seq(capture->session->journal),
                                   "byScript", json_at(fields, "byScript")),
                         SPAN(""));
}

static void add_message(struct sent_capture *capture, const json_t *params, bool is_sent) {
    struct span message = json_span(json_at(params, "response.payloadData"));
    bool is_binary = json_int_or(params, "response.opcode", 1) != 1;
    AUTO_BYTES struct bytes decoded = {.limit = message.len + 1};
    struct error err;
    if (is_binary && crypto_unbase64(message, &decoded, &err))
        message = bytes_span(&decoded);
    json_t *fields = json_pack("{sO* sb sb}", "id", json_at(params, "requestId"), "sent", is_sent,
                               "binary", is_binary);
    if (is_sent)
        spooler_add_sent(capture->spooler, SPOOL_MESSAGE, fields, message);
    else
        spooler_add_received(capture->spooler, SPOOL_MESSAGE, fields, message, &(int64_t){0});
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    struct sent_capture *capture = user;
    (void)target;
    if (!spooler_keeps_sent(capture->spooler) || !text_starts(event->method, "Network.webSocket"))
        return;
    const char *name = event->method + strlen("Network.webSocket");
    bool is_wanted = text_has_word("Created FrameSent", name) ||
                     (text_equals(name, "FrameReceived") && spooler_keeps_all(capture->spooler));
    struct error err;
    json_auto_t *params = is_wanted ? cdp_parse(event->params, &err) : NULL;
    if (params && text_equals(name, "Created"))
        spooler_add_sent(capture->spooler, SPOOL_REQUEST,
                         json_pack("{sO* ss sO* s[] ss}", "id", json_at(params, "requestId"),
                                   "method", "GET", "url", json_at(params, "url"), "headers",
                                   "resource", "WebSocket"),
                         SPAN(""));
    else if (params)
        add_message(capture, params, text_equals(name, "FrameSent"));
}

struct sent_capture *sent_capture_new(struct session *session, struct spooler *spooler,
                                      struct sensitive_capture *sensitive, struct tabs *tabs,
                                      struct request_log *log) {
    static const struct tabs_events tabs_events = {.on_target_event = on_target_event};
    static const struct request_log_events log_events = {.on_logged = on_logged};
    struct sent_capture *capture = memory_new(sizeof *capture);
    *capture = (struct sent_capture){session, spooler, sensitive};
    tabs_subscribe(tabs, &tabs_events, capture);
    request_log_subscribe(log, &log_events, capture);
    return capture;
}

const struct part sent_capture_part = {.free = free};
const struct request_handler sent_capture_requests = {.on_request = on_request};
