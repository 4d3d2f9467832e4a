#include "identity/requests/request_fields.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/net/path_pattern.h"

#include <ctype.h>

struct visitor {
    field_fn *visit;
    void *user;
};

static void visit_pair(const struct visitor *visitor, struct span pair) {
    AUTO_BYTES struct bytes name = {.limit = pair.len}, value = {.limit = pair.len};
    struct span written = span_cut(&pair, '=');
    struct error err;
    if (written.len && url_decode(written, true, &name, &err) &&
        url_decode(pair, true, &value, &err))
        visitor->visit(visitor->user, bytes_span(&name), bytes_span(&value));
}

/* Some servers also split the fields at a semicolon, which a browser's form would have escaped. */
static void visit_form(const struct visitor *visitor, struct span rest) {
    while (rest.len) {
        struct span pair = span_cut(&rest, '&');
        visit_pair(visitor, pair);
        for (struct span inner = span_contains(pair, ";") ? pair : SPAN(""); inner.len;)
            visit_pair(visitor, span_cut(&inner, ';'));
    }
}

static bool visit_parts(const struct visitor *visitor, const struct request_body *body) {
    struct body_parts parts = {.body = body};
    while (body_parts_next(&parts))
        if (parts.form.name.data)
            visitor->visit(visitor->user, parts.form.name, parts.form.content);
    return body_parts_were_regular(&parts);
}

static void visit_value(const struct visitor *visitor, struct span name, json_t *value) {
    const char *key;
    size_t index;
    json_t *inner;
    char scalar[32] = "";
    json_array_foreach (value, index, inner)
        visit_value(visitor, name, inner);
    json_object_foreach (value, key, inner)
        visit_value(visitor, span_of(key), inner);
    if (!name.data || json_array_size(value))
        return;
    if (json_is_number(value))
        snprintf(scalar, sizeof scalar, "%.15g", json_number_value(value));
    else if (json_is_boolean(value))
        TEXT_SET(scalar, json_is_true(value) ? "true" : "false");
    visitor->visit(visitor->user, name, json_is_string(value) ? json_span(value) : span_of(scalar));
}

/* If a key is repeated, some servers take the first value and some the last. So such a document
 * counts as unreadable. */
static bool visit_json(const struct visitor *visitor, struct span text) {
    json_auto_t *document = json_loadb(
        text.data, text.len,
        JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    visit_value(visitor, (struct span){0}, document);
    return document != NULL;
}

bool request_fields_each(struct span query, const struct request_body *body, field_fn *visit,
                         void *user) {
    struct visitor visitor = {visit, user};
    struct span text = bytes_span(&body->bytes), start = span_trim(text);
    visit_form(&visitor, query);
    if (!text.len && !body->gap_count)
        return true;
    bool readable = body->kind == BODY_MULTIPART ? visit_parts(&visitor, body) : !body->gap_count;
    if (body->kind == BODY_FORM || body->kind == BODY_UNTYPED)
        visit_form(&visitor, text);
    /* Many servers read JSON whatever the type says. */
    if (body->kind == BODY_JSON || span_starts(start, "{") || span_starts(start, "[") ||
        span_starts(start, "\xef\xbb\xbf"))
        readable &= visit_json(&visitor, text);
    return readable && !body->is_encoded;
}

static int fold(char c) {
    return c == '.' || c == ' ' ? '_' : tolower((unsigned char)c);
}

static bool is_alike(struct span name, const char *wanted) {
    size_t same = 0;
    while (same < name.len && wanted[same] && fold(name.data[same]) == fold(wanted[same]))
        same++;
    return !wanted[same] && (same == name.len || strchr("[]", name.data[same]));
}

bool request_field_is_named(struct span name, const char *wanted) {
    for (name = span_trim(name); name.data; span_cut(&name, '['))
        if (is_alike(name, wanted))
            return true;
    return false;
}

struct counting {
    const char *name, *pattern;
    struct field_count count;
};

static void count_field(void *user, struct span name, struct span value) {
    struct counting *counting = user;
    if (!request_field_is_named(name, counting->name))
        return;
    /* PHP's forms write do[save]=1 for do=save. */
    struct span key = name;
    span_cut(&key, '[');
    key = span_cut(&key, ']');
    counting->count.named++;
    counting->count.alike += pattern_matches_text(counting->pattern, span_trim(value), true) ||
                             (key.len && pattern_matches_text(counting->pattern, key, true));
    counting->count.exact +=
        span_equals(name, counting->name) && pattern_matches_text(counting->pattern, value, false);
}

struct field_count request_fields_count(struct span query, const struct request_body *body,
                                        const char *name, const char *pattern) {
    struct counting counting = {name, pattern, {0}};
    counting.count.unreadable = !request_fields_each(query, body, count_field, &counting);
    return counting.count;
}
