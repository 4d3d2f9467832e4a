#include "orchestrator/session/cookies/cookie_edits.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "identity/cookies/cookie.h"
#include "identity/cookies/cookie_scope.h"

#define BINARY_HEADERS "binaryResponseHeaders"

static char *index_key(const json_t *cookie, const char *site) {
    return memory_format("%s;%s", json_text_or(cookie, "name", ""), site);
}

static void add_to_index(json_t *hidden, json_t *cookie, const char *site) {
    AUTO_FREE char *key = index_key(cookie, site);
    if (!json_object_get(hidden, key))
        json_object_set_new(hidden, key, json_array());
    json_array_append(json_object_get(hidden, key), cookie);
}

static void index_cookies(const struct jar *jar, const struct jar_context *context, json_t *cookies,
                          json_t *hidden) {
    const char *identity;
    json_t *cookie;
    json_object_foreach (cookies, identity, cookie) {
        if (!jar_hides(jar, context->by_client, identity, cookie))
            continue;
        add_to_index(hidden, cookie, cookie_site(cookie));
        add_to_index(hidden, cookie, ""); /* for a scope whose domain is not known */
    }
}

/* Lists of the hidden cookies, by name and site. */
static json_t *index_hidden(const struct cookie_edit *edit) {
    json_t *hidden = json_object();
    const struct jar_context *context;
    LIST_FOREACH (context, &edit->jar->contexts, link) {
        if (edit->context && context != edit->context)
            continue;
        index_cookies(edit->jar, context, context->mirror.held, hidden);
        index_cookies(edit->jar, context, context->mirror.waiting, hidden);
    }
    return hidden;
}

/* A cookie of the same name beside a hidden one would keep that from the site just as well as
 * replacing it, so any overlap is refused. The refusal is logged. */
static bool may_write(const struct cookie_edit *edit, const json_t *hidden, const json_t *scope) {
    AUTO_FREE char *key = index_key(scope, cookie_site(scope));
    size_t index;
    json_t *cookie;
    json_array_foreach (json_object_get(hidden, key), index, cookie) {
        if (cookie_scopes_overlap(scope, cookie)) {
            jar_log(edit->jar, cookie, "protected", &edit->jar->client);
            return false;
        }
    }
    return true;
}

static void expect(const struct cookie_edit *edit, json_t *scope) {
    jar_expect(edit->jar, &edit->jar->client, edit->context, scope);
}

void cookie_edits_list(const struct cookie_edit *edit, json_t *cookies) {
    json_auto_t *hidden = index_hidden(edit), *given = json_copy(cookies);
    size_t index;
    json_t *param;
    json_array_clear(cookies);
    json_array_foreach (given, index, param) {
        json_auto_t *scope = cookie_scope_of_param(param);
        if (cookie_is_placeholder(scope) || !may_write(edit, hidden, scope))
            continue;
        cookie_placeholders_note_write(edit->placeholders, scope);
        json_array_append(cookies, param);
    }
    /* These come last, so that they win, and so that Chromium would evict them last. */
    json_array_foreach (given, index, param)
        if (cookie_is_placeholder(param))
            json_array_append(
                cookies, cookie_placeholders_resolve(edit->placeholders, edit->context, param));
    json_array_foreach (cookies, index, param) {
        json_auto_t *scope = cookie_scope_of_param(param);
        expect(edit, scope);
    }
}

bool cookie_edits_may_delete(const struct cookie_edit *edit, const json_t *params) {
    json_auto_t *hidden = index_hidden(edit), *scope = cookie_scope_of_param(params);
    if (!may_write(edit, hidden, scope))
        return false;
    expect(edit, scope);
    return true;
}

static bool is_set_cookie(struct span name) {
    return name.data && span_equals_nocase(span_trim(name), "set-cookie");
}

bool cookie_edits_has_header(struct span params) {
    if (cdp_find_last(params, BINARY_HEADERS).data)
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

struct supplied_response {
    const struct cookie_edit *edit;
    const json_t *hidden;
    const char *host;
};

static bool admit_header(const struct supplied_response *response, struct span name,
                         struct span value) {
    if (!is_set_cookie(name))
        return true;
    /* Chromium ends a cookie at a line break, or refuses it, depending on its version. */
    if (!value.data || span_contains(value, "\n") || span_contains(value, "\r"))
        return false;
    json_auto_t *scope = cookie_scope_of_header(value, response->host);
    if (cookie_is_placeholder(scope) || !may_write(response->edit, response->hidden, scope))
        return false;
    cookie_placeholders_note_write(response->edit->placeholders, scope);
    expect(response->edit, scope);
    return true;
}

static void edit_binary_headers(const struct supplied_response *response, json_t *params) {
    struct span encoded = json_span(json_object_get(params, BINARY_HEADERS));
    AUTO_BYTES struct bytes given = {.limit = encoded.len + 1}, kept = {.limit = encoded.len + 1};
    struct error err;
    if (encoded.len)
        crypto_unbase64(encoded, &given, &err); /* what cannot be read is left out */
    for (struct span rest = bytes_span(&given); rest.len;) {
        struct span line = span_cut(&rest, '\0');
        struct span value = line;
        struct span name = span_cut(&value, ':');
        if (admit_header(response, name, value) && bytes_add(&kept, line, &err))
            bytes_append(&kept, "", 1, &err);
    }
    json_put(params, BINARY_HEADERS, json_base64(bytes_span(&kept).data, kept.len));
}

void cookie_edits_headers(const struct cookie_edit *edit, json_t *params, const char *host) {
    json_auto_t *hidden = index_hidden(edit);
    const struct supplied_response response = {edit, hidden, host};
    json_t *headers = json_object_get(params, "responseHeaders"), *header;
    json_auto_t *given = json_copy(headers);
    size_t index;
    json_array_clear(headers);
    json_array_foreach (given, index, header)
        if (admit_header(&response, json_span(json_object_get(header, "name")),
                         span_of(json_text_or(header, "value", ""))))
            json_array_append(headers, header);
    if (json_object_get(params, BINARY_HEADERS))
        edit_binary_headers(&response, params);
}

/* Adds the members that the browser's own list always has. */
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

void cookie_edits_list_waiting(const struct cookie_edit *edit, json_t *listed) {
    const char *identity;
    json_t *cookie;
    json_object_foreach (edit->context->mirror.waiting, identity, cookie)
        if (!cookie_has_expired(cookie, clock_wall_ms() / 1000))
            json_array_append_new(listed, as_listed(cookie));
}

void cookie_edits_clear_waiting(const struct cookie_edit *edit) {
    const char *identity;
    json_t *cookie;
    json_object_foreach (edit->context->mirror.waiting, identity, cookie) {
        jar_log(edit->jar, cookie, "removed", &edit->jar->client);
        jar_remove(edit->jar, identity, true);
        json_object_del(edit->context->by_client, identity);
    }
    json_object_clear(edit->context->mirror.waiting);
}

/* Only a CookieParam with its own path, and without a URL, says exactly which cookie it sets. */
static bool sets_live_cookie(const json_t *param, const json_t *cookie) {
    if (!cookie || !json_at(param, "path") || json_at(param, "url"))
        return false;
    return json_string_length(json_at(cookie, "value")) &&
           !cookie_has_expired(cookie, clock_wall_ms() / 1000);
}

static void keep_waiting(const struct cookie_edit *edit, const json_t *param) {
    struct jar *jar = edit->jar;
    struct error err;
    json_auto_t *cookie = cookie_normalise(param, &err);
    if (!sets_live_cookie(param, cookie))
        return;
    AUTO_FREE char *identity = cookie_identity(cookie);
    if (json_object_get(edit->context->mirror.held, identity))
        return;
    if (json_object_size(jar->cookies) >= COOKIE_JAR_LIMIT &&
        !json_object_get(jar->cookies, identity))
        return;
    bool is_by_client = cookie_placeholders_was_written(edit->placeholders, cookie);
    cookie_mirror_add_waiting(&edit->context->mirror, identity, cookie);
    jar_mark(edit->context->by_client, identity, is_by_client);
    jar_put(jar, identity, cookie, is_by_client);
    jar_log(jar, cookie, "set", &jar->client);
}

void cookie_edits_keep_overflow(const struct cookie_edit *edit, const json_t *cookies) {
    if (json_array_size(cookies) <= MIRROR_SITE_ROOM)
        return;
    for (size_t i = 0; i < json_array_size(cookies); i++)
        keep_waiting(edit, json_array_get(cookies, i));
}
