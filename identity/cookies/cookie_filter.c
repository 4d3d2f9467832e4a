#include "identity/cookies/cookie_filter.h"

#include "base/memory.h"
#include "base/text.h"

#include <strings.h>

bool cookie_filter_applies(const char *method, bool is_event, struct span payload) {
    if (!is_event)
        return strcasestr(method, "cookies") != NULL;
    bool from_network = text_starts(method, "Network.") || text_starts(method, "Fetch.") ||
                        text_starts(method, "Audits.") || text_starts(method, "Storage.");
    for (size_t i = 0; from_network && i + 6 <= payload.len; i++)
        if ((payload.data[i] | 0x20) == 'c' && strncasecmp(payload.data + i, "cookie", 6) == 0)
            return true;
    return false;
}

static bool line_is_http_only(struct span line) {
    for (span_cut(&line, ';'); line.data;) {
        struct span attribute = span_cut(&line, ';');
        if (span_equals_nocase(span_trim(span_cut(&attribute, '=')), "httponly"))
            return true;
    }
    return false;
}

static bool is_hidden_header(struct span name, struct span value) {
    return span_equals_nocase(name, "cookie") ||
           (span_equals_nocase(name, "set-cookie") && line_is_http_only(value));
}

/* `name` is the header's, or absent if each line has its own. False if nothing is left. */
static bool filter_lines(json_t *text, struct span name) {
    AUTO_BYTES struct bytes kept = {.limit = json_string_length(text) + 1};
    struct error err;
    for (struct span rest = json_span(text); rest.data;) {
        struct span line = span_cut(&rest, '\n'), value = line;
        struct span line_name = name.data ? name : span_trim(span_cut(&value, ':'));
        if (!is_hidden_header(line_name, value) && bytes_add(&kept, line, &err))
            bytes_add(&kept, SPAN("\n"), &err);
    }
    return kept.len && json_string_setn(text, kept.data, kept.len - 1) == 0;
}

/* Takes the HttpOnly lines out of a Set-Cookie header, which is hidden only if none is left. */
static bool is_hidden_item(json_t *item) {
    if (json_bool_or(item, "httpOnly", false) || json_bool_or(item, "cookie.httpOnly", false))
        return true;
    if (line_is_http_only(json_span(json_object_get(item, "cookieLine"))))
        return true;
    struct span name = json_span(json_object_get(item, "name"));
    bool is_header = json_object_size(item) == 2 && json_object_get(item, "value");
    if (is_header && span_equals_nocase(name, "set-cookie"))
        return !filter_lines(json_object_get(item, "value"), name);
    return is_header && span_equals_nocase(name, "cookie");
}

/* A Cookie header does not say which of its cookies are HttpOnly, so it comes back only where the
 * event lists them. */
static void rebuild_cookie_header(json_t *event) {
    AUTO_BYTES struct bytes header = {.limit = 4 * MIB};
    struct error err;
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(event, "associatedCookies"), index, item)
        if (!json_array_size(json_object_get(item, "blockedReasons")))
            bytes_format(&header, &err, "%s%s=%s", header.len ? "; " : "",
                         json_text_or(item, "cookie.name", ""),
                         json_text_or(item, "cookie.value", ""));
    if (header.len)
        json_put(event, "headers.Cookie", json_string(header.data));
}

static bool keeps_text(const char *key, json_t *text) {
    if (strcasecmp(key, "cookie") == 0 || strcasecmp(key, "set-cookie") == 0)
        return filter_lines(text, span_of(key));
    if (text_ends(key, "eadersText"))
        return filter_lines(text, (struct span){0});
    return !text_ends(key, "ookieLine") || !line_is_http_only(json_span(text));
}

void cookie_filter_apply(json_t *payload) {
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (payload, next, key, value) {
        if (json_is_string(value) ? !keeps_text(key, value)
                                  : json_bool_or(value, "httpOnly", false))
            json_object_del(payload, key);
        else
            cookie_filter_apply(value);
    }
    for (size_t i = json_array_size(payload); i-- > 0;) {
        if (is_hidden_item(json_array_get(payload, i)))
            json_array_remove(payload, i);
        else
            cookie_filter_apply(json_array_get(payload, i));
    }
    rebuild_cookie_header(payload);
}
