#include "orchestrator/session/network/response_redaction.h"

#include "base/memory.h"
#include "base/text.h"
#include "identity/requests/response.h"

#define MAX_SUSPECTS 5000 /* past it, every response is checked */

struct response_redaction {
    struct session *session;
    /* As keys: the ids of redirects after a secret was sent, and the hashes of the URLs that have
     * repeated one, whose response the browser's cache may still have. */
    json_t *suspects;
    bool has_lost_track;
};

static struct digest url_key(const struct paused_request *paused) {
    return crypto_digest(span_of(paused->url));
}

static void add_suspect(struct response_redaction *redaction, const char *key) {
    if (json_object_size(redaction->suspects) >= MAX_SUSPECTS)
        redaction->has_lost_track = true;
    else
        json_object_set_new(redaction->suspects, key, json_true());
}

static bool take_suspect(struct response_redaction *redaction,
                         const struct paused_request *paused) {
    if (redaction->has_lost_track)
        return true;
    if (!json_object_size(redaction->suspects))
        return false;
    const char *earlier_leg = json_text_or(paused->params, "redirectedRequestId", "");
    return json_object_del(redaction->suspects, earlier_leg) == 0 ||
           json_object_get(redaction->suspects, url_key(paused).hex);
}

/* A request that carries no secret itself can still get one back. */
static void on_request(void *user, struct paused_request *paused) {
    if (take_suspect(user, paused))
        paused->may_repeat_secret = paused->wants_response = true;
    paused_request_pass(paused);
}

static bool redact_string(const struct secrets *secrets, json_t *string) {
    AUTO_BYTES struct bytes text = {.limit = MIB};
    struct error err;
    if (!json_is_string(string) || !bytes_add(&text, json_span(string), &err))
        return false;
    if (!secrets_unswap(secrets, &text))
        return false;
    return json_string_setn_nocheck(string, bytes_span(&text).data, text.len) == 0;
}

static bool redact_head(const struct secrets *secrets, json_t *params) {
    bool found = redact_string(secrets, json_object_get(params, "responseStatusText"));
    size_t index;
    json_t *header;
    json_array_foreach (json_object_get(params, "responseHeaders"), index, header)
        found |= redact_string(secrets, json_object_get(header, "value"));
    return found;
}

static void withhold(struct paused_request *paused) {
    static const struct request_refusal unchecked = {
        "withhold", "secrets",
        "the response may repeat a secret, and it broke off or is too large to be checked", false};
    paused_request_refuse(paused, &unchecked);
}

static void on_body_read(void *user, struct paused_request *paused, bool is_whole) {
    struct response_redaction *redaction = user;
    struct bytes *body = &paused->response_body;
    if (!is_whole) {
        withhold(paused);
        return;
    }
    bool found = secrets_unswap(&redaction->session->secrets, body);
    bool fits = body->len <= SECRETS_BODY_LIMIT;
    if (found && (!body->data || !fits)) {
        withhold(paused);
        return;
    }
    if (found)
        add_suspect(redaction, url_key(paused).hex);
    if (found || (paused->is_head_changed && fits))
        paused->is_body_changed = true;
    paused_request_pass(paused);
}

/* Chromium hands over a body only when it is whole. An event stream never is, and a large download
 * that is not text would not fit. */
static bool can_wait_for_body(const json_t *params) {
    struct span type = span_of(response_header(params, "content-type"));
    if (media_type_ends(type, "text/event-stream"))
        return false;
    int64_t size = 0;
    text_to_number(span_of(response_header(params, "content-length")), 0, INT64_MAX, &size);
    bool may_be_text = !type.len || span_contains(type, "text/") || span_contains(type, "json") ||
                       span_contains(type, "xml");
    return may_be_text || size <= (int64_t)SECRETS_BODY_LIMIT;
}

static void on_response(void *user, struct paused_request *paused) {
    struct response_redaction *redaction = user;
    const struct secrets *secrets = &redaction->session->secrets;
    if (!paused->status || !json_object_size(secrets->used)) {
        paused_request_pass(paused);
        return;
    }
    if (redact_head(secrets, paused->params)) {
        paused->is_head_changed = true;
        add_suspect(redaction, url_key(paused).hex);
    }
    if (response_is_redirect(paused->params)) {
        add_suspect(redaction, paused->id);
        /* The browser gives no body for a redirect, so a changed one gets an empty body. */
        paused->is_body_changed |= paused->is_head_changed;
        paused_request_pass(paused);
    } else if (can_wait_for_body(paused->params)) {
        paused_request_read_response(paused, on_body_read, redaction);
    } else {
        paused_request_pass(paused);
    }
}

struct response_redaction *response_redaction_new(struct session *session) {
    struct response_redaction *redaction = memory_new(sizeof *redaction);
    *redaction = (struct response_redaction){session, .suspects = json_object()};
    return redaction;
}

static void destroy(void *user) {
    struct response_redaction *redaction = user;
    json_decref(redaction->suspects);
    free(redaction);
}

const struct part response_redaction_part = {.free = destroy};
const struct request_handler response_redaction_requests = {.on_request = on_request,
                                                            .on_response = on_response};
