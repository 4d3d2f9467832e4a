#include "identity/secrets/secrets_swap.h"

#include "base/crypto.h"
#include "base/memory.h"
#include "base/multipart.h"
#include "base/redact.h"
#include "base/text.h"
#include "base/url.h"

#include <strings.h>

#define MAX_BASIC_CREDENTIALS 256
#define TYPED_LENGTH 6

enum place_kind { IN_FIELD, IN_PARAMETER, IN_HEADER };

struct swapping {
    struct secrets *secrets;
    struct span url;
    int64_t now_seconds;
    struct secrets_swap *out;
};

static bool misplaced(struct error *err) {
    return error_set(
        err, ERR_DENIED,
        "a secret's placeholder may stand only as the whole value of one of the fields, "
        "parameters or headers that the policy lists for it");
}

static bool has_placeholder(struct span text) {
    return span_contains(text, SECRET_PLACEHOLDER);
}

static bool is_listed_place(const struct secret_rule *rule, enum place_kind kind,
                            struct span place) {
    char name[256];
    if (kind == IN_HEADER)
        return text_list_has_nocase(&rule->headers, place);
    span_copy(place, name, sizeof name);
    return text_list_has(kind == IN_FIELD ? &rule->fields : &rule->parameters, name);
}

/* The value for `text`, which has a placeholder in it and stands in this field, parameter or
 * header. */
static const char *value_for(struct swapping *swapping, enum place_kind kind, struct span place,
                             struct span text, struct error *err) {
    char name[TEXT_NAME_SIZE] = "";
    if (span_starts(text, SECRET_PLACEHOLDER))
        span_copy(span_from(text, strlen(SECRET_PLACEHOLDER)), name, sizeof name);
    const struct secret_rule *rule = secret_rules_find(&swapping->secrets->allowed, name);
    if (!rule || !is_listed_place(rule, kind, place)) {
        misplaced(err);
        return NULL;
    }
    if (!secrets_url_is_listed(swapping->secrets, name, swapping->url)) {
        error_set(err, ERR_DENIED, "this %s is not in secrets.%s.origins",
                  secrets_origin_is_listed(swapping->secrets, name, swapping->url) ? "path"
                                                                                   : "origin",
                  name);
        return NULL;
    }
    if (!swapping->out->names)
        swapping->out->names = json_object();
    json_object_set_new(swapping->out->names, name, json_true());
    return secrets_use(swapping->secrets, name, swapping->now_seconds, err);
}

static bool swap_pairs(struct swapping *swapping, enum place_kind kind, struct span rest,
                       struct bytes *out, struct error *err) {
    for (bool first = true; rest.data; first = false) {
        struct span pair = span_cut(&rest, '&'), text = pair, name = span_cut(&text, '=');
        AUTO_BYTES struct bytes field = {.limit = name.len};
        if (!first && !bytes_add(out, SPAN("&"), err))
            return false;
        if (!has_placeholder(pair)) {
            if (!bytes_add(out, pair, err))
                return false;
            continue;
        }
        const char *value = url_decode(name, true, &field, err)
                                ? value_for(swapping, kind, bytes_span(&field), text, err)
                                : NULL;
        if (!value || !bytes_append(out, name.data, name.len + 1, err) ||
            !url_encode(span_of(value), out, err))
            return false;
    }
    return true;
}

static bool swap_query(struct swapping *swapping, struct error *err) {
    struct span url = swapping->url, query = url_split(url).query;
    struct span before = {url.data, query.data ? (size_t)(query.data - url.data) : url.len};
    if (has_placeholder(before))
        return misplaced(err);
    if (!has_placeholder(query))
        return true;
    return bytes_add(&swapping->out->url, before, err) &&
           swap_pairs(swapping, IN_PARAMETER, query, &swapping->out->url, err);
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
    for (const char *checked = rest.data; multipart_next(&form);
         checked = form.content.data + form.content.len) {
        if (has_placeholder((struct span){checked, (size_t)(form.content.data - checked)}))
            return misplaced(err);
        if (form.filename.data || !has_placeholder(form.content)) /* a file goes as it is */
            continue;
        const char *value = value_for(swapping, IN_FIELD, form.name, form.content, err);
        /* A boundary that the agent chose could cut the value, and move its rest to another field.
         */
        if (value && strstr(value, form.delimiter))
            return misplaced(err);
        if (!value || !splice(&swapping->out->body, &rest, form.content, value, err))
            return false;
    }
    if (!form.done || form.irregular || has_placeholder(form.rest))
        return misplaced(err);
    return bytes_add(&swapping->out->body, rest, err);
}

static bool check_json(struct swapping *swapping, const char *field, json_t *value,
                       struct error *err) {
    const char *key;
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner) {
        if (has_placeholder(span_of(key)))
            return misplaced(err);
        if (!check_json(swapping, key, inner, err))
            return false;
    }
    json_array_foreach (value, index, inner)
        if (!check_json(swapping, "", inner, err))
            return false;
    return !has_placeholder(json_span(value)) ||
           value_for(swapping, IN_FIELD, span_of(field), json_span(value), err);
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
    struct span media = media_type(span_of(type));
    if (span_equals_nocase(media, "application/x-www-form-urlencoded"))
        return swap_pairs(swapping, IN_FIELD, body, &swapping->out->body, err);
    if (span_equals_nocase(media, "multipart/form-data"))
        return swap_multipart(swapping, type, body, err);
    bool is_json = media_type_ends(media, "json") || span_equals_nocase(media, "text/plain");
    return is_json ? swap_json(swapping, body, err) : misplaced(err);
}

bool secrets_swap_credentials(struct secrets *secrets, struct span url, json_t *credentials,
                              int64_t now_seconds, struct secrets_swap *out, struct error *err) {
    static const char *const keys[] = {"username", "password"};
    struct swapping swapping = {secrets, url, now_seconds, out};
    AUTO_FREE char *written = secrets_basic_credentials(credentials);
    for (size_t i = 0; i < COUNT(keys); i++) {
        struct span text = json_span(json_object_get(credentials, keys[i]));
        if (!has_placeholder(text))
            continue;
        const char *value = value_for(&swapping, IN_HEADER, SPAN("Authorization"), text, err);
        if (!value)
            return false;
        json_object_set_new(credentials, keys[i], json_string(value));
    }
    AUTO_FREE char *sent = secrets_basic_credentials(credentials);
    if (text_equals(sent, written))
        return true;
    if (!json_object_get(secrets->basic, sent) &&
        json_object_size(secrets->basic) >= MAX_BASIC_CREDENTIALS)
        return error_set(err, ERR_LIMIT, "a session may send secrets under at most %d user names",
                         MAX_BASIC_CREDENTIALS);
    return json_object_set_new(secrets->basic, sent, json_string(written)) == 0;
}

char *secrets_basic_credentials(const json_t *credentials) {
    AUTO_FREE char *pair = memory_format("%s:%s", json_text_or(credentials, "username", ""),
                                         json_text_or(credentials, "password", ""));
    return crypto_base64(pair, strlen(pair));
}

/* {username, password} if the header is HTTP Basic with a placeholder in it, else NULL. */
static json_t *read_basic(const char *name, struct span value) {
    AUTO_BYTES struct bytes pair = {.limit = value.len};
    struct error err;
    if (strcasecmp(name, "authorization") != 0 ||
        !span_equals_nocase(span_cut(&value, ' '), "Basic"))
        return NULL;
    if (!value.len || !crypto_unbase64(value, &pair, &err) || !has_placeholder(bytes_span(&pair)))
        return NULL;
    struct span password = bytes_span(&pair), username = span_cut(&password, ':');
    return json_pack("{ss% ss%}", "username", username.data, username.len, "password",
                     password.data ? password.data : "", password.len);
}

/* A new value for the header, which may be the same. */
static json_t *swap_header(struct swapping *swapping, const char *name, json_t *given,
                           struct error *err) {
    struct span text = json_span(given), last = text;
    json_auto_t *credentials = read_basic(name, text);
    if (credentials) {
        if (!secrets_swap_credentials(swapping->secrets, swapping->url, credentials,
                                      swapping->now_seconds, swapping->out, err))
            return NULL;
        AUTO_FREE char *sent = secrets_basic_credentials(credentials);
        return json_sprintf("Basic %s", sent);
    }
    /* A page whose own address holds a placeholder repeats it there. */
    if (strcasecmp(name, "referer") == 0 ||
        (!has_placeholder(text) && !has_placeholder(span_of(name))))
        return json_incref(given);
    if (!span_starts(text, SECRET_PLACEHOLDER))
        span_cut(&last, ' '); /* a scheme, such as Bearer */
    struct span scheme = {text.data, text.len - last.len};
    if (has_placeholder(span_of(name)) || has_placeholder(scheme)) {
        misplaced(err);
        return NULL;
    }
    const char *value = value_for(swapping, IN_HEADER, span_of(name), last, err);
    if (value && strpbrk(value, "\r\n")) {
        error_set(err, ERR_DENIED, "a header cannot hold this secret's line breaks");
        return NULL;
    }
    return value ? json_sprintf("%.*s%s", (int)scheme.len, scheme.data, value) : NULL;
}

static bool swap_headers(struct swapping *swapping, json_t *headers, struct error *err) {
    json_auto_t *swapped = json_object();
    bool changed = false;
    const char *name;
    json_t *given;
    json_object_foreach (headers, name, given) {
        json_t *value = swap_header(swapping, name, given, err);
        if (!value)
            return false;
        changed |= value != given;
        json_object_set_new(swapped, name, value);
    }
    if (changed)
        swapping->out->headers = request_header_list(swapped);
    return true;
}

static bool holds_basic_of(const struct secrets *secrets, const char *name, struct span text) {
    AUTO_FREE char *placeholder = memory_format(SECRET_PLACEHOLDER "%s", name);
    const char *sent;
    json_t *written;
    json_object_foreach (secrets->basic, sent, written) {
        AUTO_BYTES struct bytes pair = {.limit = json_string_length(written)};
        struct error err;
        if (span_contains(text, sent) && crypto_unbase64(json_span(written), &pair, &err) &&
            span_contains(bytes_span(&pair), placeholder))
            return true;
    }
    return false;
}

/* Refuses a request that would carry a used value elsewhere. That can happen in two ways: a
 * redirect repeats a swapped request, or a page sends on a secret that was typed into it. Such a
 * page mostly posts to another path than its own, so for a typed secret only the origin has to be
 * listed. */
static bool check_used(const struct swapping *swapping, const json_t *request, struct span body,
                       bool is_redirect, struct error *err) {
    const struct secrets *secrets = swapping->secrets;
    AUTO_FREE char *headers = json_compact(json_object_get(request, "headers"));
    const char *name;
    json_t *value;
    json_object_foreach (secrets->used, name, value) {
        const char *secret = json_string_value(value);
        const struct secret_rule *rule = secret_rules_find(&secrets->allowed, name);
        bool may_be_typed = rule && rule->fill;
        bool is_sought = is_redirect || (may_be_typed && strlen(secret) >= TYPED_LENGTH);
        bool is_listed = may_be_typed ? secrets_origin_is_listed(secrets, name, swapping->url)
                                      : secrets_url_is_listed(secrets, name, swapping->url);
        if (!is_sought || is_listed)
            continue;
        bool in_headers = redact_find(span_of(headers), secret).data ||
                          holds_basic_of(secrets, name, span_of(headers));
        if (in_headers || redact_find(body, secret).data || redact_find(swapping->url, secret).data)
            return error_set(err, ERR_DENIED,
                             "it would carry the secret \"%s\" to an address that is not in "
                             "secrets.%s.origins",
                             name, name);
    }
    return true;
}

bool secrets_swap(struct secrets *secrets, const json_t *request, const struct request_body *body,
                  bool is_redirect, int64_t now_seconds, struct secrets_swap *out,
                  struct error *err) {
    struct swapping swapping = {secrets, json_span(json_object_get(request, "url")), now_seconds,
                                out};
    struct span content = bytes_span(&body->bytes);
    *out = (struct secrets_swap){.body.limit = SECRETS_BODY_LIMIT, .url.limit = 2 * MIB};
    if (!check_used(&swapping, request, content, is_redirect, err) || !swap_query(&swapping, err) ||
        !swap_headers(&swapping, json_object_get(request, "headers"), err))
        return false;
    if (!secrets_body_needs_swap(body))
        return true;
    if (body->gap_count)
        return error_set(err, ERR_DENIED,
                         "a placeholder cannot be swapped in a body that is this large");
    return swap_body(&swapping, body->type, content, err);
}

bool secrets_body_needs_swap(const struct request_body *body) {
    struct body_parts parts = {.body = body};
    bool found = false;
    if (!has_placeholder(bytes_span(&body->bytes)))
        return false;
    while (body_parts_next(&parts))
        found |= !parts.form.filename.data && has_placeholder(parts.form.content);
    return found || !body_parts_were_regular(&parts);
}

void secrets_swap_clear(struct secrets_swap *swap) {
    json_decref(swap->names);
    json_decref(swap->headers);
    bytes_clear(&swap->body);
    bytes_clear(&swap->url);
}
