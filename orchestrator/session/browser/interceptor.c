#include "orchestrator/session/browser/interceptor.h"

#include "base/memory.h"
#include "base/text.h"

#include <sys/queue.h>

struct interception {
    struct paused_request paused; /* first, so that one pointer stands for both */
    LIST_ENTRY(interception) link;
    struct interceptor *interceptor;
    size_t rows_passed;
    bool is_body_decoded;
    struct request_body body;
    struct error body_failure;
    bool is_response_read;
    void (*on_read)(void *user, struct paused_request *paused, bool is_whole);
    void *reader;
};

struct interceptor {
    struct session *session;
    struct request_row *rows;
    size_t row_count;
    LIST_HEAD(, interception) unsettled;
    char isolated_session[CDP_ID_SIZE];
    bool takes_challenges;
    struct subscribers subscribers;
};

static struct interception *interception_of(struct paused_request *paused) {
    return (struct interception *)paused;
}

static void interception_free(struct interception *interception) {
    LIST_REMOVE(interception, link);
    request_body_clear(&interception->body);
    bytes_clear(&interception->paused.response_body);
    json_decref(interception->paused.changes);
    json_decref(interception->paused.params);
    free(interception);
}

/* Takes `params`. */
static void settle(struct paused_request *paused, const char *method, json_t *params) {
    struct interception *interception = interception_of(paused);
    json_put(params, "requestId", json_string(paused->id));
    cdp_call(interception->interceptor->session->pipe, NULL, method, params, NULL, NULL);
    interception_free(interception);
}

void paused_request_fail(struct paused_request *paused) {
    settle(paused, "Fetch.failRequest", json_pack("{ss}", "errorReason", "BlockedByClient"));
}

void paused_request_fulfill(struct paused_request *paused, json_t *response) {
    settle(paused, "Fetch.fulfillRequest", response);
}

static json_t *blocked_page(const char *reason) {
    AUTO_BYTES struct bytes page = {.limit = 64 * KIB};
    struct error err;
    bytes_format(&page, &err,
                 "<!doctype html><meta charset=utf-8><title>Blocked by Vitrine</title>"
                 "<body style=\"font: 18px/1.5 sans-serif; max-width: 40em; margin: 15vh auto; "
                 "padding: 0 1em\">"
                 "<h1>Blocked by Vitrine</h1><p>The request was not sent, because ");
    text_add_html(&page, span_of(reason), &err);
    bytes_format(&page, &err, ".</p>");
    return json_pack("{si ss s[{ss ss} {ss ss}] so}", "responseCode", 403, "responsePhrase",
                     INTERCEPTOR_BLOCKED, "responseHeaders", "name", "Content-Type", "value",
                     "text/html", "name", "Cache-Control", "value", "no-store", "body",
                     json_base64(page.data, page.len));
}

void paused_request_refuse(struct paused_request *paused, const struct request_refusal *refusal) {
    struct interceptor *interceptor = interception_of(paused)->interceptor;
    SUBSCRIBERS_EMIT(&interceptor->subscribers, interceptor_events, on_refused, paused, refusal);
    if (refusal->shows_page && paused->is_navigation)
        paused_request_fulfill(paused, blocked_page(refusal->reason));
    else
        paused_request_fail(paused);
}

static void drop_headers_of_old_body(json_t *headers) {
    for (size_t i = json_array_size(headers); i-- > 0;) {
        struct span name = json_span(json_object_get(json_array_get(headers, i), "name"));
        if (span_equals_nocase(name, "content-length") ||
            span_equals_nocase(name, "content-encoding"))
            json_array_remove(headers, i);
    }
}

static json_t *response_head(const struct paused_request *paused) {
    const char *phrase = json_text_or(paused->params, "responseStatusText", "");
    /* Chromium refuses an empty phrase beside a status that it does not know. */
    return json_pack("{si sO* ss}", "responseCode", paused->status, "responseHeaders",
                     json_object_get(paused->params, "responseHeaders"), "responsePhrase",
                     *phrase ? phrase : " ");
}

static void release_response(struct paused_request *paused) {
    if (paused->is_body_changed) {
        struct span body = bytes_span(&paused->response_body);
        drop_headers_of_old_body(json_object_get(paused->params, "responseHeaders"));
        json_t *response = response_head(paused);
        json_put(response, "body", json_base64(body.data, body.len));
        paused_request_fulfill(paused, response);
    } else if (paused->is_head_changed) {
        settle(paused, "Fetch.continueResponse", response_head(paused));
    } else {
        settle(paused, "Fetch.continueRequest", json_object());
    }
}

void paused_request_release(struct paused_request *paused) {
    if (paused->is_response) {
        release_response(paused);
        return;
    }
    if (paused->wants_response)
        json_put(paused->changes, "interceptResponse", json_true());
    settle(paused, "Fetch.continueRequest", take_json(&paused->changes));
}

void paused_request_pass(struct paused_request *paused) {
    struct interception *interception = interception_of(paused);
    const struct interceptor *interceptor = interception->interceptor;
    while (interception->rows_passed < interceptor->row_count) {
        size_t step = interception->rows_passed++;
        const struct request_row *row =
            &interceptor->rows[paused->is_response ? interceptor->row_count - 1 - step : step];
        void (*handle)(void *, struct paused_request *) =
            paused->is_response ? row->handler->on_response : row->handler->on_request;
        if (handle) {
            handle(row->user, paused);
            return;
        }
    }
    paused_request_release(paused);
}

struct request_body *paused_request_body(struct paused_request *paused, struct error *err) {
    struct interception *interception = interception_of(paused);
    if (!interception->is_body_decoded) {
        interception->is_body_decoded = true;
        if (request_body_read(paused->request, &interception->body, &interception->body_failure))
            interception->body_failure.kind = 0;
    }
    if (!interception->body_failure.kind)
        return &interception->body;
    *err = interception->body_failure;
    return NULL;
}

static bool decode_response_body(const struct cdp_message *reply, struct bytes *out) {
    struct error err;
    json_auto_t *result = reply->result.data ? cdp_parse(reply->result, &err) : NULL;
    struct span body = json_span(json_object_get(result, "body"));
    if (!body.data)
        return false;
    if (json_bool_or(result, "base64Encoded", false))
        return crypto_unbase64(body, out, &err);
    return bytes_add(out, body, &err);
}

static void on_response_body(void *user, const struct cdp_message *reply) {
    struct interception *interception = user;
    struct paused_request *paused = &interception->paused;
    bytes_clear(&paused->response_body);
    interception->is_response_read = decode_response_body(reply, &paused->response_body);
    interception->on_read(interception->reader, paused, interception->is_response_read);
}

void paused_request_read_response(struct paused_request *paused,
                                  void (*on_read)(void *user, struct paused_request *paused,
                                                  bool is_whole),
                                  void *user) {
    struct interception *interception = interception_of(paused);
    if (interception->is_response_read || paused->is_body_changed) {
        on_read(user, paused, true);
        return;
    }
    interception->on_read = on_read;
    interception->reader = user;
    if (!cdp_call(interception->interceptor->session->pipe, NULL, "Fetch.getResponseBody",
                  json_pack("{ss}", "requestId", paused->id), on_response_body, interception))
        on_read(user, paused, false);
}

struct probe {
    paused_request_probe_fn *on_known;
    void *user;
};

static void on_probed(void *user, const struct cdp_message *reply) {
    AUTO_FREE struct probe *probe = user;
    probe->on_known(probe->user, span_contains(reply->error, "Invalid InterceptionId"));
}

/* This command always fails for a request, and its error tells whether the browser still has it. */
void paused_request_probe(struct paused_request *paused, paused_request_probe_fn *on_known,
                          void *user) {
    struct probe *probe = memory_new(sizeof *probe);
    *probe = (struct probe){on_known, user};
    if (!cdp_call(interception_of(paused)->interceptor->session->pipe, NULL,
                  "Fetch.getResponseBody", json_pack("{ss}", "requestId", paused->id), on_probed,
                  probe)) {
        free(probe);
        on_known(user, true);
    }
}

/* A request that cannot be parsed still goes to the handlers, so that the rules log its refusal. */
static json_t *parse_params(const struct cdp_message *event) {
    char id[CDP_ID_SIZE];
    struct error err;
    json_t *params = cdp_parse(event->params, &err);
    if (params)
        return params;
    CDP_GET(event->params, "requestId", id);
    return json_pack("{ss}", "requestId", id);
}

static void intercept(struct interceptor *interceptor, const struct cdp_message *event) {
    struct interception *interception = memory_new(sizeof *interception);
    json_t *params = parse_params(event);
    const json_t *request = json_object_get(params, "request");
    interception->interceptor = interceptor;
    interception->paused = (struct paused_request){
        .params = params,
        .request = request,
        .id = json_text_or(params, "requestId", ""),
        .network_id = json_text_at(params, "networkId"),
        .url = json_text_or(request, "url", ""),
        .method = json_text_or(request, "method", ""),
        .size = event->params.len,
        .is_abridged = event->is_abridged,
        .is_navigation = text_equals(json_text_at(params, "resourceType"), "Document"),
        .is_redirect = json_at(params, "redirectedRequestId") != NULL,
        .is_response =
            json_at(params, "responseStatusCode") || json_at(params, "responseErrorReason"),
        .status = (int)json_int_or(params, "responseStatusCode", 0),
        .changes = json_object(),
        .response_body.limit = CDP_RESULT_LIMIT,
    };
    LIST_INSERT_HEAD(&interceptor->unsettled, interception, link);
    paused_request_pass(&interception->paused);
}

static void serve_empty_page(struct interceptor *interceptor, const struct cdp_message *event) {
    char id[CDP_ID_SIZE];
    CDP_GET(event->params, "requestId", id);
    cdp_call(interceptor->session->pipe, event->session, "Fetch.fulfillRequest",
             json_pack("{ss si s[{ss ss} {ss ss}] ss}", "requestId", id, "responseCode", 200,
                       "responseHeaders", "name", "Content-Type", "value", "text/html", "name",
                       "Content-Security-Policy", "value", "default-src 'none'", "body", ""),
             NULL, NULL);
}

void interceptor_answer_challenge(struct interceptor *interceptor, const char *request,
                                  const char *name, const char *password) {
    cdp_call(interceptor->session->pipe, NULL, "Fetch.continueWithAuth",
             json_pack("{ss s{ss ss* ss*}}", "requestId", request, "authChallengeResponse",
                       "response", name ? "ProvideCredentials" : "CancelAuth", "username", name,
                       "password", password),
             NULL, NULL);
}

static bool on_cdp_event(void *user, const struct cdp_message *event) {
    struct interceptor *interceptor = user;
    if (text_equals(event->method, "Fetch.authRequired") && !event->session[0]) {
        json_auto_t *params = parse_params(event);
        SUBSCRIBERS_EMIT(&interceptor->subscribers, interceptor_events, on_challenge, params);
        return true;
    }
    if (!text_equals(event->method, "Fetch.requestPaused"))
        return false;
    if (!event->session[0])
        intercept(interceptor, event);
    else if (text_equals(event->session, interceptor->isolated_session))
        serve_empty_page(interceptor, event);
    return true;
}

/* Takes `patterns`. Without them, every request of the CDP session is paused. */
static bool enable_fetch(struct interceptor *interceptor, const char *cdp_session, json_t *patterns,
                         cdp_reply_fn *on_reply, void *user) {
    return cdp_call(interceptor->session->pipe, cdp_session, "Fetch.enable",
                    json_pack("{so* sb}", "patterns", patterns, "handleAuthRequests",
                              !cdp_session && interceptor->takes_challenges),
                    on_reply, user);
}

void interceptor_prepare(struct interceptor *interceptor) {
    enable_fetch(interceptor, NULL, json_pack("[{ss}]", "urlPattern", "none:"), NULL, NULL);
}

bool interceptor_isolate_tab(struct interceptor *interceptor, const char *cdp_session,
                             cdp_reply_fn *on_reply, void *user) {
    TEXT_SET(interceptor->isolated_session, cdp_session);
    return enable_fetch(interceptor, cdp_session, NULL, on_reply, user);
}

static bool needs_every_request(const struct interceptor *interceptor) {
    for (size_t i = 0; i < interceptor->row_count; i++) {
        const struct request_row *row = &interceptor->rows[i];
        if (row->handler->needs_every_request && row->handler->needs_every_request(row->user))
            return true;
    }
    return false;
}

static const char *const with_bodies[] = {"Document", "XHR", "Fetch", "Ping", "Other", NULL};

bool interceptor_pauses_type(const char *type) {
    return text_listed(type, with_bodies);
}

static void add_clues(json_t *patterns, json_t *clues) {
    const char *clue;
    json_t *present;
    json_object_foreach (clues, clue, present)
        json_array_append_new(patterns, json_pack("{ss++}", "urlPattern", "*", clue, "*"));
}

static json_t *patterns_for(const struct interceptor *interceptor) {
    if (needs_every_request(interceptor))
        return json_pack("[{ss}]", "urlPattern", "*");
    json_t *patterns = json_array();
    for (size_t i = 0; with_bodies[i]; i++)
        json_array_append_new(
            patterns, json_pack("{ss ss}", "urlPattern", "*", "resourceType", with_bodies[i]));
    for (size_t i = 0; i < interceptor->row_count; i++)
        if (interceptor->rows[i].handler->url_clues)
            add_clues(patterns, interceptor->rows[i].handler->url_clues(interceptor->rows[i].user));
    return patterns;
}

void interceptor_enable(struct interceptor *interceptor, cdp_reply_fn *on_reply, void *user) {
    enable_fetch(interceptor, NULL, patterns_for(interceptor), on_reply, user);
}

void interceptor_take_challenges(struct interceptor *interceptor, bool takes) {
    interceptor->takes_challenges = takes;
    interceptor_enable(interceptor, NULL, NULL);
}

void interceptor_set_handlers(struct interceptor *interceptor, const struct request_row *rows,
                              size_t count) {
    interceptor->rows = memcpy(memory_new(count * sizeof *rows), rows, count * sizeof *rows);
    interceptor->row_count = count;
}

void interceptor_subscribe(struct interceptor *interceptor, const struct interceptor_events *events,
                           void *user) {
    subscribers_add(&interceptor->subscribers, events, user);
}

struct interceptor *interceptor_new(struct session *session) {
    struct interceptor *interceptor = memory_new(sizeof *interceptor);
    interceptor->session = session;
    return interceptor;
}

static void destroy(void *user) {
    struct interceptor *interceptor = user;
    for (struct interception *each = LIST_FIRST(&interceptor->unsettled), *next; each;
         each = next) {
        next = LIST_NEXT(each, link);
        interception_free(each);
    }
    free(interceptor->rows);
    free(interceptor);
}

const struct part interceptor_part = {.on_cdp_event = on_cdp_event, .free = destroy};
