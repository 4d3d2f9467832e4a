#include "orchestrator/http/http_reply.h"
#include "base/logging.h"
#include "base/memory.h"

/* Parts of a body are stored inside other documents, whose readers have limits of their own. */
static bool is_shallow(json_t *value, int levels) {
    const char *key;
    size_t index;
    json_t *inner;
    if (!levels)
        return !json_is_object(value) && !json_is_array(value);
    json_object_foreach (value, key, inner)
        if (!is_shallow(inner, levels - 1))
            return false;
    json_array_foreach (value, index, inner)
        if (!is_shallow(inner, levels - 1))
            return false;
    return true;
}

json_t *http_read_json(const struct request *request, const struct schema *fields,
                       struct error *err) {
    struct span text = bytes_span(&request->body);
    json_auto_t *body = span_trim(text).len ? json_read_document(text, err) : json_object();
    if (!body) {
        error_prefix(err, "the body");
        return NULL;
    }
    if (!is_shallow(body, HTTP_JSON_DEPTH)) {
        error_set(err, ERR_INVALID, "the body may be nested at most %d levels deep",
                  HTTP_JSON_DEPTH);
        return NULL;
    }
    const struct schema object = {.type = SCHEMA_OBJECT, .fields = fields};
    if (fields && !schema_check(&object, body, err))
        return NULL;
    return json_incref(body);
}

void http_reply(struct request *request, int status, const char *headers, struct span body) {
    http_begin(request, status, headers, (int64_t)body.len, NULL);
    http_write(request, body);
    http_end(request, true);
}

void http_reply_json_with(struct request *request, int status, const char *headers, json_t *body) {
    AUTO_FREE char *text = json_compact(body);
    AUTO_FREE char *all = memory_format("Content-Type: application/json\r\n%s", headers);
    json_decref(body);
    http_reply(request, status, all, span_of(text));
}

void http_reply_json(struct request *request, int status, json_t *body) {
    http_reply_json_with(request, status, "", body);
}

void http_reply_error_advising(struct request *request, const struct error *err, bool retry) {
    static const struct {
        int status;
        const char *code, *headers;
    } answers[] = {
        [ERR_INVALID] = {400, "invalidRequest", ""},
        [ERR_UNAUTHORIZED] = {401, "unauthorized", "WWW-Authenticate: Bearer\r\n"},
        [ERR_DENIED] = {403, "forbidden", ""},
        [ERR_NOT_FOUND] = {404, "notFound", ""},
        [ERR_METHOD] = {405, "methodNotAllowed", ""},
        [ERR_CONFLICT] = {409, "conflict", ""},
        [ERR_TOO_LARGE] = {413, "tooLarge", ""},
        [ERR_LIMIT] = {429, "limitReached", ""},
        [ERR_UNAVAILABLE] = {503, "unavailable", ""},
        [ERR_SYSTEM] = {500, "internal", ""},
    };
    enum error_kind kind = err->kind ? err->kind : ERR_SYSTEM;
    if (kind == ERR_SYSTEM)
        log_error("%s", err->message);
    AUTO_FREE char *headers = memory_format("%sX-Should-Retry: %s\r\n", answers[kind].headers,
                                            retry ? "true\r\nRetry-After: 2" : "false");
    http_reply_json_with(
        request, answers[kind].status, headers,
        json_pack("{ss so}", "error", answers[kind].code, "message", json_clean(err->message)));
}

void http_reply_error(struct request *request, const struct error *err) {
    http_reply_error_advising(request, err, err->kind == ERR_LIMIT || err->kind == ERR_UNAVAILABLE);
}
