#include "orchestrator/session/cookie_edits.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_scope.h"
#include "orchestrator/session/stand_ins.h"

#define BINARY "binaryResponseHeaders"

void cookie_edits_list(struct jar *jar, const struct jar_context *context, json_t *cookies) {
    json_auto_t *index = stand_ins_index(jar, context), *given = json_copy(cookies);
    size_t at;
    json_t *param;
    json_array_clear(cookies);
    json_array_foreach (given, at, param) {
        json_auto_t *scope = cookie_scope_of_param(param);
        if (stand_ins_is_one(scope) || !stand_ins_allow(jar, index, scope))
            continue;
        stand_ins_expect(jar, scope);
        json_array_append(cookies, param);
    }
    /* These come last, so that they win, and are the last that Chromium would evict. */
    json_array_foreach (given, at, param)
        if (stand_ins_is_one(param))
            json_array_append(cookies, stand_ins_resolve(jar, context, param));
    json_array_foreach (cookies, at, param) {
        json_auto_t *scope = cookie_scope_of_param(param);
        jar_expect(jar, &jar->client, context, scope);
    }
}

bool cookie_edits_may_delete(struct jar *jar, const struct jar_context *context,
                             const json_t *params) {
    json_auto_t *index = stand_ins_index(jar, context), *scope = cookie_scope_of_param(params);
    if (!stand_ins_allow(jar, index, scope))
        return false;
    jar_expect(jar, &jar->client, context, scope);
    return true;
}

static bool is_set_cookie(struct span name) {
    return name.data && span_equals_nocase(span_trim(name), "set-cookie");
}

bool cookie_edits_has_header(struct span params) {
    if (cdp_find_last(params, BINARY).data)
        return true;
    struct cdp_walk headers = cdp_walk_begin(cdp_find_last(params, "responseHeaders"));
    while (cdp_walk_next(&headers)) {
        char name[256];
        if (!cdp_string(cdp_find_last(headers.value, "name"), name, sizeof name) ||
            is_set_cookie(span_of(name)))
            return true;
    }
    return false;
}

struct response {
    struct jar *jar;
    const struct jar_context *context;
    const json_t *index;
    const char *host;
};

/* Chromium ends a cookie at a line break, or refuses it, by its version. */
static bool allows(const struct response *response, struct span header) {
    json_auto_t *scope = cookie_scope_of_header(header, response->host);
    if (span_contains(header, "\n") || span_contains(header, "\r") || stand_ins_is_one(scope) ||
        !stand_ins_allow(response->jar, response->index, scope))
        return false;
    stand_ins_expect(response->jar, scope);
    jar_expect(response->jar, &response->jar->client, response->context, scope);
    return true;
}

static void edit_binary(const struct response *response, json_t *params) {
    struct span encoded = json_span(json_object_get(params, BINARY));
    AUTO_BYTES struct bytes given = {.limit = encoded.len + 1}, kept = {.limit = encoded.len + 1};
    struct error err;
    if (encoded.len)
        crypto_unbase64(encoded, &given, &err); /* what cannot be read is left out */
    for (struct span rest = bytes_span(&given); rest.len;) {
        struct span line = span_cut(&rest, '\0'), value = line, name = span_cut(&value, ':');
        if ((!is_set_cookie(name) || (value.data && allows(response, value))) &&
            bytes_add(&kept, line, &err))
            bytes_append(&kept, "", 1, &err);
    }
    AUTO_FREE char *text = crypto_base64(bytes_span(&kept).data, kept.len);
    json_put(params, BINARY, json_string(text));
}

void cookie_edits_headers(struct jar *jar, const struct jar_context *context, json_t *params,
                          const char *host) {
    json_auto_t *index = stand_ins_index(jar, context);
    const struct response response = {jar, context, index, host};
    json_t *headers = json_object_get(params, "responseHeaders"), *header;
    json_auto_t *given = json_copy(headers);
    size_t at;
    json_array_clear(headers);
    json_array_foreach (given, at, header)
        if (!is_set_cookie(json_span(json_object_get(header, "name"))) ||
            allows(&response, span_of(json_text_or(header, "value", ""))))
            json_array_append(headers, header);
    if (json_object_get(params, BINARY))
        edit_binary(&response, params);
}

static json_t *as_listed(json_t *cookie) {
    json_t *listed = json_copy(cookie);
    size_t size =
        json_string_length(json_at(cookie, "name")) + json_string_length(json_at(cookie, "value"));
    json_object_update_missing_new(
        listed, json_pack("{sI sb ss ss si}", "size", (json_int_t)size, "session",
                          json_int_or(cookie, "expires", -1) < 0, "priority", "Medium",
                          "sourceScheme", "Unset", "sourcePort", -1));
    return listed;
}

void cookie_edits_list_waiting(const struct jar_context *context, json_t *listed) {
    const char *identity;
    json_t *cookie;
    json_object_foreach (context->mirror.waiting, identity, cookie)
        if (!cookie_has_expired(cookie, clock_wall_ms() / 1000))
            json_array_append_new(listed, as_listed(cookie));
}

void cookie_edits_clear_waiting(struct jar *jar, struct jar_context *context) {
    const char *identity;
    json_t *cookie;
    json_object_foreach (context->mirror.waiting, identity, cookie) {
        jar_log(jar, cookie, "removed", &jar->client);
        jar_remove(jar, identity, true);
        json_object_del(context->by_client, identity);
    }
    json_object_clear(context->mirror.waiting);
}

void cookie_edits_keep_overflow(struct jar *jar, struct jar_context *context,
                                const json_t *cookies) {
    size_t at;
    json_t *param;
    if (json_array_size(cookies) <= MIRROR_SITE_ROOM)
        return;
    json_array_foreach (cookies, at, param) {
        struct error err;
        json_auto_t *cookie = cookie_normalise(param, &err);
        AUTO_FREE char *identity = cookie_identity(cookie);
        if (!cookie || !json_at(param, "path") || json_at(param, "url") ||
            !json_string_length(json_at(cookie, "value")) ||
            cookie_has_expired(cookie, clock_wall_ms() / 1000) ||
            json_object_get(context->mirror.held, identity) ||
            (json_object_size(jar->cookies) >= COOKIE_JAR_LIMIT &&
             !json_object_get(jar->cookies, identity)))
            continue;
        bool by_client = stand_ins_was_written(jar, cookie);
        cookie_mirror_add_waiting(&context->mirror, identity, cookie);
        jar_mark(context->by_client, identity, by_client);
        jar_put(jar, identity, cookie, by_client);
        jar_log(jar, cookie, "set", &jar->client);
    }
}
