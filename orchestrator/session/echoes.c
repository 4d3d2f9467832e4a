#include "orchestrator/session/echoes.h"

#include "base/memory.h"
#include "base/text.h"
#include "identity/requests/response.h"
#include "orchestrator/session/requests.h"

#define MAX_REMEMBERED 5000 /* past it, every response is checked */

struct echoes {
    struct session *session;
    json_t *sources; /* as keys: the ids of redirects, and the hashes of URLs that have echoed */
    bool lost_track;
};

struct response {
    struct echoes *echoes;
    json_t *paused;
    bool has_echo;
};

static struct digest url_key(const json_t *paused) {
    return crypto_digest(span_of(json_text_or(paused, "request.url", "")));
}

static void remember(struct echoes *echoes, const char *key) {
    echoes->lost_track |= json_object_size(echoes->sources) >= MAX_REMEMBERED;
    if (!echoes->lost_track)
        json_object_set_new(echoes->sources, key, json_true());
}

bool echoes_are_expected(struct echoes *echoes, const json_t *paused) {
    return echoes->lost_track ||
           (json_object_size(echoes->sources) &&
            (json_object_del(echoes->sources, json_text_or(paused, "redirectedRequestId", "")) ==
                 0 ||
             json_object_get(echoes->sources, url_key(paused).hex)));
}

static bool unswap_string(const struct secrets *secrets, json_t *string) {
    AUTO_BYTES struct bytes text = {.limit = MIB};
    struct error err;
    return json_is_string(string) && bytes_add(&text, json_span(string), &err) &&
           secrets_unswap(secrets, &text) &&
           json_string_setn_nocheck(string, bytes_span(&text).data, text.len) == 0;
}

static bool unswap_head(const struct secrets *secrets, json_t *paused) {
    bool found = unswap_string(secrets, json_object_get(paused, "responseStatusText"));
    size_t index;
    json_t *header;
    json_array_foreach (json_object_get(paused, "responseHeaders"), index, header)
        found |= unswap_string(secrets, json_object_get(header, "value"));
    return found;
}

static void drop_headers_of_the_old_body(json_t *headers) {
    for (size_t i = json_array_size(headers); i-- > 0;) {
        struct span name = json_span(json_object_get(json_array_get(headers, i), "name"));
        if (span_equals_nocase(name, "content-length") ||
            span_equals_nocase(name, "content-encoding"))
            json_array_remove(headers, i);
    }
}

/* Frees the response. Without `body`, the site's own goes on. */
static void let_go(struct response *response, const struct bytes *body) {
    const json_t *paused = response->paused;
    json_t *params = json_pack("{sO}", "requestId", json_object_get(paused, "requestId"));
    if (body) {
        drop_headers_of_the_old_body(json_object_get(paused, "responseHeaders"));
        json_put(params, "body", json_base64(bytes_span(body).data, body->len));
    }
    if (response->has_echo) {
        remember(response->echoes, url_key(paused).hex);
        json_object_set(params, "responseCode", json_object_get(paused, "responseStatusCode"));
        json_object_set(params, "responseHeaders", json_object_get(paused, "responseHeaders"));
        json_put(params, "responsePhrase",
                 json_string(*json_text_or(paused, "responseStatusText", "")
                                 ? json_text_at(paused, "responseStatusText")
                                 : " "));
    }
    cdp_call(response->echoes->session->pipe, NULL,
             body ? "Fetch.fulfillRequest" : "Fetch.continueResponse", params, NULL, NULL);
    json_decref(response->paused);
    free(response);
}

static void on_body(void *user, const struct cdp_message *reply) {
    struct response *response = user;
    struct session *session = response->echoes->session;
    AUTO_BYTES struct bytes body = {.limit = CDP_RESULT_LIMIT};
    struct error err;
    json_auto_t *result = reply && reply->result.data ? cdp_parse(reply->result, &err) : NULL;
    struct span given = json_span(json_object_get(result, "body"));
    bool read = given.data &&
                (json_bool_or(result, "base64Encoded", false) ? crypto_unbase64(given, &body, &err)
                                                              : bytes_add(&body, given, &err));
    bool found = read && secrets_unswap(&session->secrets, &body);
    if (read && (!found || (body.data && body.len <= SECRETS_BODY_LIMIT))) {
        response->has_echo |= found;
        let_go(response, response->has_echo && body.len <= SECRETS_BODY_LIMIT ? &body : NULL);
        return;
    }
    requests_refuse_response(session, response->paused, "secrets",
                             "the response may repeat a secret, and it broke off or is too large "
                             "to be checked");
    json_decref(response->paused);
    free(response);
}

/* Chromium hands over a body only when it is whole. An event stream never is, and a large download
 * that is not text would not fit. */
static bool cannot_wait(const json_t *paused) {
    struct span type = span_of(response_header(paused, "content-type"));
    int64_t size = 0;
    text_to_number(span_of(response_header(paused, "content-length")), 0, INT64_MAX, &size);
    return media_type_ends(type, "text/event-stream") ||
           (size > (int64_t)SECRETS_BODY_LIMIT && type.len && !span_contains(type, "text/") &&
            !span_contains(type, "json") && !span_contains(type, "xml"));
}

void echoes_check(struct echoes *echoes, json_t *paused) {
    struct session *session = echoes->session;
    int64_t status = json_int_or(paused, "responseStatusCode", 0);
    json_t *id = json_object_get(paused, "requestId");
    if (!status || !json_object_size(session->secrets.used)) {
        cdp_call(session->pipe, NULL, "Fetch.continueRequest", json_pack("{sO}", "requestId", id),
                 NULL, NULL);
        return;
    }
    struct response *response = memory_new(sizeof *response);
    *response =
        (struct response){echoes, json_incref(paused), unswap_head(&session->secrets, paused)};
    if (response_is_redirect(paused)) {
        remember(echoes, json_string_value(id));
        let_go(response, response->has_echo ? &(struct bytes){0} : NULL);
    } else if (cannot_wait(paused)) {
        let_go(response, NULL);
    } else if (!cdp_call(session->pipe, NULL, "Fetch.getResponseBody",
                         json_pack("{sO}", "requestId", id), on_body, response)) {
        on_body(response, NULL);
    }
}

struct echoes *echoes_new(struct session *session) {
    struct echoes *echoes = memory_new(sizeof *echoes);
    *echoes = (struct echoes){session, .sources = json_object()};
    return echoes;
}

void echoes_free(struct echoes *echoes) {
    json_decref(echoes->sources);
    free(echoes);
}
