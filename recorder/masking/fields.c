#include "recorder/masking/fields.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/multipart.h"
#include "base/text.h"
#include "base/url.h"

#include <ctype.h>

static bool looks_like_form(struct span body) {
    for (size_t i = 0; i < body.len; i++)
        if ((unsigned char)body.data[i] <= ' ' || strchr("\"{<", body.data[i]))
            return false;
    return span_contains(body, "=");
}

enum fields_format fields_format_of(const char *content_type, struct span body) {
    struct multipart form;
    struct error not_multipart;
    struct span start = span_trim(body);
    if (multipart_begin(&form, content_type ?: "", body, &not_multipart))
        return FIELDS_MULTIPART;
    if (span_starts(start, "{") || span_starts(start, "["))
        return FIELDS_JSON;
    if ((content_type && strcasestr(content_type, FIELDS_FORM)) || looks_like_form(body))
        return FIELDS_URLENCODED;
    return FIELDS_NONE;
}

static void each_in_form(struct span rest, field_fn *visit, void *user) {
    while (rest.len) {
        struct span value = span_cut(&rest, '&'), name = span_cut(&value, '=');
        if (!value.data) {
            value = name;
            name.len = 0;
        }
        AUTO_BYTES struct bytes plain_name = {.limit = name.len + 1};
        AUTO_BYTES struct bytes plain_value = {.limit = value.len + 1};
        struct error full;
        url_decode(name, true, &plain_name, &full);
        url_decode(value, true, &plain_value, &full);
        visit(user,
              &(struct field){bytes_span(&plain_name), bytes_span(&plain_value), .written = value});
    }
}

/* What follows a fault, as in a body that was cut off, counts as one more value. */
static void each_part(const char *content_type, struct span body, field_fn *visit, void *user) {
    struct multipart form;
    struct error err;
    struct span rest = body;
    multipart_begin(&form, content_type, body, &err);
    while (multipart_next(&form)) {
        visit(user, &(struct field){form.name.data ? form.name : SPAN(""), form.content,
                                    form.content, .filename = form.filename});
        rest = span_from(body, (size_t)(form.content.data - body.data) + form.content.len);
    }
    if (!form.done)
        visit(user, &(struct field){SPAN(""), rest, .written = rest});
}

/* With its quotes. A control character shows that the first quote began no string. */
static size_t string_length(struct span text, bool *is_string) {
    size_t len = 1;
    while (len < text.len && text.data[len] != '"' && (unsigned char)text.data[len] >= ' ')
        len += text.data[len] == '\\' && len + 1 < text.len ? 2 : 1;
    *is_string = len < text.len && text.data[len] == '"';
    return len + *is_string;
}

static size_t bare_length(struct span text) {
    size_t len = 0;
    while (len < text.len && (isalnum((unsigned char)text.data[len]) || text.data[len] == '.' ||
                              text.data[len] == '-' || text.data[len] == '+'))
        len++;
    return len;
}

static bool is_key(struct span after) {
    while (after.len && isspace((unsigned char)after.data[0]))
        after = span_from(after, 1);
    return span_starts(after, ":");
}

struct json_walk {
    struct span key;
    struct span named; /* as in {"name": "password", "value": "..."} */
    field_fn *visit;
    void *user;
};

static void visit_value(struct json_walk *walk, struct field field) {
    bool is_pair =
        walk->named.data && (span_equals(walk->key, "value") || span_equals(walk->key, "v"));
    field.name = is_pair ? walk->named : walk->key;
    walk->visit(walk->user, &field);
    bool is_name = span_equals(walk->key, "name") || span_equals(walk->key, "k");
    if (is_name || is_pair)
        walk->named = is_name ? field.written : (struct span){0};
}

static void visit_string(struct json_walk *walk, struct span quoted) {
    struct span written = {quoted.data + 1, quoted.len - 2};
    json_auto_t *decoded =
        span_contains(written, "\\")
            ? json_loadb(quoted.data, quoted.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL)
            : NULL;
    visit_value(walk, (struct field){.value = decoded ? json_span(decoded) : written, written});
}

/* This follows no grammar, so that it also works on JSON that is wrapped or cut off. Each value has
 * the name of the last key before it. */
static void each_in_json(struct span text, field_fn *visit, void *user) {
    struct json_walk walk = {SPAN(""), .visit = visit, user};
    for (size_t at = 0, len; at < text.len; at += len ?: 1) {
        struct span rest = span_from(text, at);
        if (rest.data[0] != '"') {
            struct span bare = {rest.data, len = bare_length(rest)};
            if (rest.data[0] == '}')
                walk.named = (struct span){0};
            if (len && walk.key.len)
                visit_value(&walk, (struct field){.value = bare, bare, .is_bare = true});
            continue;
        }
        bool is_string = false;
        len = string_length(rest, &is_string);
        if (is_string && is_key(span_from(rest, len)))
            walk.key = (struct span){rest.data + 1, len - 2};
        else if (is_string)
            visit_string(&walk, (struct span){rest.data, len});
    }
}

void fields_each(const char *content_type, struct span body, field_fn *visit, void *user) {
    enum fields_format format = fields_format_of(content_type, body);
    if (format == FIELDS_MULTIPART)
        each_part(content_type, body, visit, user);
    else if (format == FIELDS_URLENCODED)
        each_in_form(body, visit, user);
    else
        each_in_json(body, visit, user);
}
