#include "orchestrator/session/archive/response_capture.h"

#include "base/memory.h"
#include "base/text.h"
#include "orchestrator/session/core/bounded_map.h"

#define BROWSER_BUFFER (32 * MIB) /* for each tab, cross-site frame and worker */
#define MAX_OPEN 5000
#define MAX_REMEMBERED 20000

struct transfer {
    TAILQ_ENTRY(transfer) link;
    struct response_capture *capture;
    char id[CDP_ID_SIZE];
    struct digest url;
    int replies_owed; /* it is freed only once these have come */
    bool is_get, may_be_large, has_response, is_cached, has_ended;
    int status;
    int64_t received; /* by the page */
    int64_t streamed, kept;
    const char *cut;
    char error[64];
};

struct response_capture {
    struct session *session;
    struct spooler *spooler;
    const struct tabs *tabs;
    TAILQ_HEAD(transfer_list, transfer) open; /* the oldest first */
    size_t count;
    json_t *whole; /* as keys: the hashes of the URLs whose last body the spool has whole */
};

static struct transfer *find(const struct response_capture *capture, const char *id) {
    struct transfer *transfer = TAILQ_LAST(&capture->open, transfer_list);
    while (transfer && !text_equals(transfer->id, id))
        transfer = TAILQ_PREV(transfer, transfer_list, link);
    return transfer;
}

static void forget(struct transfer *transfer) {
    if (!transfer->has_ended) {
        TAILQ_REMOVE(&transfer->capture->open, transfer, link);
        transfer->capture->count--;
    }
    transfer->has_ended = true;
    if (!transfer->replies_owed)
        free(transfer);
}

/* Takes `fields`. */
static const char *add(struct response_capture *capture, enum spool_kind kind, const char *id,
                       json_t *fields) {
    json_put(fields, "id", json_string(id));
    return spooler_add_received(capture->spooler, kind, fields, SPAN(""), &(int64_t){0});
}

static void add_data(struct transfer *transfer, struct span data) {
    if (data.len && !transfer->cut)
        transfer->cut =
            spooler_add_received(transfer->capture->spooler, SPOOL_DATA,
                                 json_pack("{ss sb}", "id", transfer->id, "first", !transfer->kept),
                                 data, &transfer->kept);
}

static void add_streamed(struct transfer *transfer, struct span written) {
    AUTO_BYTES struct bytes data = {.limit = written.len};
    struct error err;
    if (written.len > 2 &&
        crypto_unbase64((struct span){written.data + 1, written.len - 2}, &data, &err))
        add_data(transfer, bytes_span(&data));
    transfer->streamed += (int64_t)data.len;
}

static void finish(struct transfer *transfer, bool from_cache) {
    struct response_capture *capture = transfer->capture;
    json_t *fields =
        json_pack("{ss* so* sb}", "cut", transfer->cut, "error",
                  transfer->error[0] ? json_clean(transfer->error) : NULL, "cached", from_cache);
    add(capture, SPOOL_END, transfer->id, fields);
    if (transfer->cut)
        json_object_del(capture->whole, transfer->url.hex);
    else if (transfer->is_get && transfer->status == 200)
        bounded_map_put(capture->whole, transfer->url.hex, json_true(), MAX_REMEMBERED);
    forget(transfer);
}

static bool decode_body(struct span result, struct bytes *out) {
    struct span written = cdp_find(result, "body");
    struct error err;
    out->limit = 3 * written.len;
    if (written.len < 2)
        return false;
    if (span_equals(cdp_find(result, "base64Encoded"), "true"))
        return crypto_unbase64((struct span){written.data + 1, written.len - 2}, out, &err);
    AUTO_FREE char *text = memory_new(written.len);
    if (cdp_string(written, text, written.len))
        return bytes_add(out, span_of(text), &err);
    json_auto_t *with_nul =
        json_loadb(written.data, written.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    return with_nul && bytes_add(out, json_span(with_nul), &err);
}

static void on_body(void *user, const struct cdp_message *reply) {
    struct transfer *transfer = user;
    AUTO_BYTES struct bytes body = {0};
    transfer->replies_owed--;
    if (decode_body(reply->result, &body) && (body.len || !transfer->received)) {
        transfer->kept = 0;
        add_data(transfer, bytes_span(&body));
    } else {
        transfer->cut = transfer->received > (int64_t)BROWSER_BUFFER ? SPOOL_CUT_LOST
                            ", as it is over 32 MiB"
                                                                     : SPOOL_CUT_LOST;
    }
    finish(transfer, false);
}

static void on_ended(struct transfer *transfer, const struct cdp_message *event) {
    struct response_capture *capture = transfer->capture;
    bool is_known = transfer->is_cached && !transfer->may_be_large &&
                    json_object_get(capture->whole, transfer->url.hex);
    bool is_streamed = transfer->received && transfer->streamed == transfer->received;
    if (CDP_GET(event->params, "errorText", transfer->error) && transfer->has_response &&
        !transfer->cut)
        transfer->cut = SPOOL_CUT_OPEN;
    if (!transfer->has_response || transfer->cut || is_known || is_streamed) {
        finish(transfer, is_known && !transfer->cut);
        return;
    }
    if (!cdp_call(capture->session->pipe, event->session, "Network.getResponseBody",
                  json_pack("{ss}", "requestId", transfer->id), on_body, transfer))
        return;
    transfer->replies_owed++;
    forget(transfer);
}

static void on_stream_begun(void *user, const struct cdp_message *reply) {
    struct transfer *transfer = user;
    transfer->replies_owed--;
    if (transfer->has_ended)
        forget(transfer);
    else if (!transfer->streamed)
        add_streamed(transfer, cdp_find(reply->result, "bufferedData"));
}

/* After a gap, later pieces are of no use. */
static void on_data(struct transfer *transfer, struct span params) {
    double length = 0;
    cdp_number(cdp_find(params, "dataLength"), &length);
    if (transfer->streamed == transfer->received && !transfer->cut)
        add_streamed(transfer, cdp_find(params, "data"));
    transfer->received += length > 0 && length < 1e12 ? (int64_t)length : 0;
}

static void add_response(struct transfer *transfer, struct span written) {
    struct error err;
    json_auto_t *response = cdp_parse(written, &err);
    const char *from = json_bool_or(response, "fromServiceWorker", false) ? "serviceWorker" : NULL;
    transfer->is_cached |= json_bool_or(response, "fromDiskCache", false);
    transfer->status = (int)json_int_or(response, "status", 0);
    transfer->has_response = transfer->status >= 100 && transfer->status < 1000;
    if (transfer->has_response)
        transfer->cut = add(transfer->capture, SPOOL_RESPONSE, transfer->id,
                            json_pack("{si sO* so sO* ss*}", "status", transfer->status,
                                      "statusText", json_at(response, "statusText"), "headers",
                                      spooler_headers(json_at(response, "headers")), "protocol",
                                      json_at(response, "protocol"), "from",
                                      from
                                          ?: transfer->is_cached ? "cache"
                                                                 : NULL));
}

static struct transfer *open_transfer(struct response_capture *capture, const char *id) {
    if (capture->count == MAX_OPEN)
        forget(TAILQ_FIRST(&capture->open));
    struct transfer *transfer = memory_new(sizeof *transfer);
    transfer->capture = capture;
    TEXT_SET(transfer->id, id);
    TAILQ_INSERT_TAIL(&capture->open, transfer, link);
    capture->count++;
    return transfer;
}

static void on_request(struct response_capture *capture, struct transfer *transfer, const char *id,
                       const struct cdp_message *event) {
    struct span redirect = cdp_find(event->params, "redirectResponse");
    if (transfer && redirect.data)
        add_response(transfer, redirect);
    if (!span_starts(cdp_find(event->params, "request.url"), "\"http"))
        return;
    char resource[24], frame[CDP_ID_SIZE];
    struct error err;
    json_auto_t *request = cdp_parse(cdp_find(event->params, "request"), &err);
    CDP_GET(event->params, "type", resource);
    CDP_GET(event->params, "frameId", frame);
    bool is_page = text_equals(resource, "Document") && tabs_is_top_frame(capture->tabs, frame);
    if (add(capture, SPOOL_REQUEST, id,
            json_pack("{sO* sO* so so sb}", "method", json_at(request, "method"), "url",
                      json_at(request, "url"), "headers",
                      spooler_headers(json_at(request, "headers")), "resource",
                      json_clean(resource), "isPage", is_page)))
        return;
    bool is_first_leg = !transfer;
    transfer = transfer ?: open_transfer(capture, id);
    transfer->url = crypto_digest(json_span(json_at(request, "url")));
    transfer->is_get = text_equals(json_text_at(request, "method"), "GET");
    transfer->has_response = transfer->is_cached = false;
    transfer->may_be_large = text_has_word("Document Fetch XHR EventSource Media Other", resource);
    if (is_first_leg && transfer->may_be_large)
        transfer->replies_owed +=
            cdp_call(capture->session->pipe, event->session, "Network.streamResourceContent",
                     json_pack("{ss}", "requestId", id), on_stream_begun, transfer);
}

/* The other events leave Set-Cookie out. */
static void add_set_cookie(struct response_capture *capture, const char *id, struct span params) {
    struct error err;
    json_t *value = NULL;
    for (struct cdp_walk walk = cdp_walk_begin(cdp_find(params, "headers"));
         cdp_walk_next(&walk) && !value;)
        if (span_equals_nocase(walk.key, "\"set-cookie\""))
            value = cdp_parse(walk.value, &err);
    add(capture, SPOOL_SET_COOKIE, id,
        json_pack("{so* so*}", "status", cdp_parse(cdp_find(params, "statusCode"), &err), "value",
                  value));
}

static void on_target_event(void *user, const struct target *target,
                            const struct cdp_message *event) {
    struct response_capture *capture = user;
    char id[CDP_ID_SIZE];
    (void)target;
    if (!spooler_keeps_all(capture->spooler) || !text_starts(event->method, "Network.") ||
        !CDP_GET(event->params, "requestId", id))
        return;
    const char *name = event->method + strlen("Network.");
    struct transfer *transfer = find(capture, id), socket = {.capture = capture};
    if (text_equals(name, "requestWillBeSent")) {
        on_request(capture, transfer, id, event);
    } else if (text_equals(name, "responseReceivedExtraInfo")) {
        add_set_cookie(capture, id, event->params);
    } else if (text_equals(name, "webSocketHandshakeResponseReceived")) {
        TEXT_SET(socket.id, id);
        add_response(&socket, cdp_find(event->params, "response"));
    } else if (transfer && text_equals(name, "requestServedFromCache")) {
        transfer->is_cached = true;
    } else if (transfer && text_equals(name, "responseReceived")) {
        add_response(transfer, cdp_find(event->params, "response"));
    } else if (transfer && text_equals(name, "dataReceived")) {
        on_data(transfer, event->params);
    } else if (transfer && text_has_word("loadingFinished loadingFailed", name)) {
        on_ended(transfer, event);
    }
}

/* Durable bodies are exact, and outlast their page. The others have been decoded as text. */
static void on_attached(void *user, const struct target *target) {
    struct response_capture *capture = user;
    if (spooler_keeps_all(capture->spooler))
        cdp_call(capture->session->pipe, target->session, "Network.enable",
                 json_pack("{sI sI si sb}", "maxTotalBufferSize", (json_int_t)BROWSER_BUFFER,
                           "maxResourceBufferSize", (json_int_t)BROWSER_BUFFER, "maxPostDataSize",
                           1, "enableDurableMessages", true),
                 NULL, NULL);
}

static void start(void *user) {
    struct response_capture *capture = user;
    for (const struct target *target = NULL; (target = tabs_next(capture->tabs, target));)
        on_attached(capture, target);
}

struct response_capture *response_capture_new(struct session *session, struct spooler *spooler,
                                              struct tabs *tabs) {
    static const struct tabs_events events = {.on_attached = on_attached,
                                              .on_target_event = on_target_event};
    struct response_capture *capture = memory_new(sizeof *capture);
    *capture = (struct response_capture){session, spooler, tabs, .whole = json_object()};
    TAILQ_INIT(&capture->open);
    tabs_subscribe(tabs, &events, capture);
    return capture;
}

static void destroy(void *user) {
    struct response_capture *capture = user;
    for (struct transfer *each = TAILQ_FIRST(&capture->open), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
    json_decref(capture->whole);
    free(capture);
}

const struct part response_capture_part = {.start = start, .free = destroy};
