/* The swap of placeholders in one request; see secrets.h. */
#include "base/crypto.h"
#include "base/memory.h"
#include "base/multipart.h"
#include "base/redact.h"
#include "base/text.h"
#include "base/url.h"
#include "identity/secrets.h"

#include "identity/request_rules.h"
#include <strings.h>

#define BODY_LIMIT (24 * MIB)
#define TYPED_LENGTH 6

struct swapping {
    struct secrets *secrets;
    struct span url;
    int64_t now_seconds;
    struct secrets_swap *out;
};

static bool misplaced(struct error *err) {
    return error_set(
        err, ERR_DENIED,
        "a secret's placeholder may stand only as the whole value of one of the fields or "
        "headers that the policy lists for it");
}

static bool has_placeholder(struct span text) {
    return span_contains(text, SECRET_PLACEHOLDER);
}

static bool lists_nocase(const json_t *list, struct span word) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (span_equals_nocase(word, json_string_value(json_array_get(list, i))))
            return true;
    return false;
}

/* The value for `text`, which has a placeholder in it and stands in this field or header. */
static const char *value_for(struct swapping *swapping, const char *list, struct span place,
                             struct span text, struct error *err) {
    char name[TEXT_NAME_SIZE] = "", field[256];
    if (span_starts(text, SECRET_PLACEHOLDER))
        span_copy(span_from(text, strlen(SECRET_PLACEHOLDER)), name, sizeof name);
    const json_t *places = json_object_get(json_object_get(swapping->secrets->rules, name), list);
    span_copy(place, field, sizeof field);
    if (!(text_equals(list, "headers") ? lists_nocase(places, place) : json_lists(places, field))) {
        misplaced(err);
        return NULL;
    }
    if (!secrets_origin_is_listed(swapping->secrets, name, swapping->url)) {
        error_set(err, ERR_DENIED, "this origin is not in secrets.%s.origins", name);
        return NULL;
    }
    if (!swapping->out->names)
        swapping->out->names = json_object();
    json_object_set_new(swapping->out->names, name, json_true());
    return secrets_use(swapping->secrets, name, swapping->now_seconds, err);
}

static bool swap_form(struct swapping *swapping, struct span rest, struct error *err) {
    struct bytes *out = &swapping->out->body;
    for (bool first = true; rest.data; first = false) {
        struct span pair = span_cut(&rest, '&'), text = pair, name = span_cut(&text, '=');
        AUTO_BYTES struct bytes field = {.limit = BODY_LIMIT};
        if (!first && !bytes_add(out, SPAN("&"), err))
            return false;
        if (!has_placeholder(pair)) {
            if (!bytes_add(out, pair, err))
                return false;
            continue;
        }
        const char *value = url_decode(name, true, &field, err)
                                ? value_for(swapping, "fields", bytes_span(&field), text, err)
                                : NULL;
        if (!value || !bytes_append(out, name.data, name.len + 1, err) ||
            !url_encode(span_of(value), out, err))
            return false;
    }
    return true;
}

/* Copies `rest` up to `placeholder`, which is inside it, then the value, and steps past. */
static bool splice(struct bytes *out, struct span *rest, struct span placeholder, const char *value,
                   struct error *err) {
    size_t before = (size_t)(placeholder.data - rest->data);
    bool ok = bytes_append(out, rest->data, before, err) && bytes_add(out, span_of(value), err);
    *rest = span_from(*rest, before + placeholder.len);
    return ok;
}

static bool swap_multipart(struct swapping *swapping, const char *type, struct span rest,
                           struct error *err) {
    struct multipart form;
    if (!multipart_begin(&form, type, rest, err))
        return misplaced(err);
    while (multipart_next(&form)) {
        if (form.filename.data || !has_placeholder(form.content))
            continue;
        if (has_placeholder((struct span){rest.data, (size_t)(form.content.data - rest.data)}))
            return misplaced(err);
        const char *value = value_for(swapping, "fields", form.name, form.content, err);
        /* A boundary that the agent chose could cut the value, and move its rest to another field.
         */
        if (value && strstr(value, form.delimiter))
            return misplaced(err);
        if (!value || !splice(&swapping->out->body, &rest, form.content, value, err))
            return false;
    }
    return (form.done && !has_placeholder(rest)) ? bytes_add(&swapping->out->body, rest, err)
                                                 : misplaced(err);
}

static bool check_json(struct swapping *swapping, const char *field, json_t *value,
                       struct error *err) {
    const char *key;
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner)
        if (has_placeholder(span_of(key)) ? !misplaced(err)
                                          : !check_json(swapping, key, inner, err))
            return false;
    json_array_foreach (value, index, inner)
        if (!check_json(swapping, "", inner, err))
            return false;
    return !has_placeholder(json_span(value)) ||
           value_for(swapping, "fields", span_of(field), json_span(value), err);
}

/* The parse proves that every placeholder is a listed field's whole value. The text is then changed
 * in place, so that numbers and layout stay as the page wrote them. */
static bool swap_json(struct swapping *swapping, struct span rest, struct error *err) {
    json_auto_t *document =
        json_loadb(rest.data, rest.len,
                   JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    if (!document)
        return misplaced(err);
    if (!check_json(swapping, "", document, err))
        return false;
    static const char start[] = "\"" SECRET_PLACEHOLDER;
    for (const char *at; (at = memmem(rest.data, rest.len, start, sizeof start - 1));) {
        struct span after = span_from(rest, (size_t)(at - rest.data) + sizeof start - 1);
        struct span name = span_cut(&after, '"');
        AUTO_FREE char *quoted =
            json_compact(json_object_getn(swapping->secrets->used, name.data, name.len));
        if (*quoted != '"')
            return misplaced(err);
        if (!splice(&swapping->out->body, &rest, (struct span){at, sizeof start + name.len}, quoted,
                    err))
            return false;
    }
    return bytes_add(&swapping->out->body, rest, err);
}

static bool swap_body(struct swapping *swapping, const char *type, struct span body,
                      struct error *err) {
    struct span rest = span_of(type), media = span_trim(span_cut(&rest, ';'));
    if (span_equals_nocase(media, "application/x-www-form-urlencoded"))
        return swap_form(swapping, body, err);
    if (span_equals_nocase(media, "multipart/form-data"))
        return swap_multipart(swapping, type, body, err);
    bool is_json = (media.len > 4 && span_equals_nocase(span_from(media, media.len - 4), "json")) ||
                   span_equals_nocase(media, "text/plain");
    return is_json ? swap_json(swapping, body, err) : misplaced(err);
}

static bool swap_headers(struct swapping *swapping, json_t *headers, struct error *err) {
    json_auto_t *list = json_array();
    const char *name;
    json_t *given;
    json_object_foreach (headers, name, given) {
        struct span text = json_span(given), last = text;
        if (!span_starts(text, SECRET_PLACEHOLDER))
            span_cut(&last, ' '); /* a scheme, such as Bearer */
        struct span scheme = {text.data, text.len - last.len};
        if (has_placeholder(span_of(name)) || has_placeholder(scheme))
            return misplaced(err);
        const char *value =
            has_placeholder(last) ? value_for(swapping, "headers", span_of(name), last, err) : "";
        if (!value ||
            (strpbrk(value, "\r\n") &&
             !error_set(err, ERR_DENIED, "a header cannot hold this secret's line breaks")))
            return false;
        if (strcasecmp(name, "cookie") != 0) /* the network stack adds its own */
            json_array_append_new(
                list, json_pack("{ss so}", "name", name, "value",
                                *value ? json_sprintf("%.*s%s", (int)scheme.len, scheme.data, value)
                                       : json_incref(given)));
    }
    if (swapping->out->names)
        swapping->out->headers = json_incref(list);
    return true;
}

/* A redirect repeats a swapped body. A page into which a secret was typed can send it anywhere. */
static bool check_used(const struct swapping *swapping, const json_t *request, struct span body,
                       bool is_redirect, struct error *err) {
    AUTO_FREE char *headers = json_compact(json_object_get(request, "headers"));
    const char *name;
    json_t *value;
    json_object_foreach (swapping->secrets->used, name, value) {
        const char *secret = json_string_value(value);
        bool typed = json_bool_or(json_object_get(swapping->secrets->rules, name), "fill", false) &&
                     strlen(secret) >= TYPED_LENGTH;
        if ((is_redirect || typed) &&
            !secrets_origin_is_listed(swapping->secrets, name, swapping->url) &&
            (redact_find(body, secret).data || redact_find(swapping->url, secret).data ||
             redact_find(span_of(headers), secret).data))
            return error_set(err, ERR_DENIED,
                             "it would carry the secret \"%s\" to an origin that is not in "
                             "secrets.%s.origins",
                             name, name);
    }
    return true;
}

bool secrets_swap(struct secrets *secrets, const json_t *request, bool is_redirect,
                  int64_t now_seconds, struct secrets_swap *out, struct error *err) {
    struct swapping swapping = {secrets, json_span(json_object_get(request, "url")), now_seconds,
                                out};
    AUTO_BYTES struct bytes body = {.limit = 256 * MIB};
    json_t *headers = json_object_get(request, "headers");
    bool whole = true;
    *out = (struct secrets_swap){.body.limit = BODY_LIMIT};
    if (has_placeholder(swapping.url))
        return misplaced(err);
    if (!request_read_body(request, &body, &whole, err) ||
        !check_used(&swapping, request, bytes_span(&body), is_redirect, err) ||
        !swap_headers(&swapping, headers, err))
        return false;
    if (!has_placeholder(bytes_span(&body)))
        return true;
    if (!whole)
        return error_set(err, ERR_DENIED,
                         "a placeholder cannot be swapped in a body that also holds a file");
    return swap_body(&swapping, request_content_type(request), bytes_span(&body), err);
}

void secrets_swap_clear(struct secrets_swap *swap) {
    json_decref(swap->names);
    json_decref(swap->headers);
    bytes_clear(&swap->body);
}
