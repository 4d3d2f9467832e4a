#include "recorder/warc/cdxj.h"

#include "base/memory.h"
#include "base/multipart.h"
#include "base/text.h"
#include "base/url.h"

#include <ctype.h>
#include <sys/param.h>
#include <unicase.h>

#define QUERY_LIMIT 4096
#define KEY_LIMIT (16 * MIB)

static void add_form_encoded(struct bytes *out, struct span text) {
    struct error full;
    for (size_t i = 0; i < text.len && out->len < QUERY_LIMIT; i++) {
        unsigned char c = (unsigned char)text.data[i];
        if (isalnum(c) || (c && strchr("*-._ ", c)))
            bytes_format(out, &full, "%c", c == ' ' ? '+' : c);
        else
            bytes_format(out, &full, "%%%02X", c);
    }
}

static void add_parameter(struct bytes *out, struct span name, struct span value) {
    struct error full;
    if (out->len >= QUERY_LIMIT)
        return;
    bytes_add(out, span_of(out->len ? "&" : ""), &full);
    add_form_encoded(out, name);
    bytes_add(out, SPAN("="), &full);
    add_form_encoded(out, value);
}

/* As JavaScript prints it. */
static char *scalar_text(const json_t *value) {
    if (json_is_string(value))
        return memory_text(json_string_value(value));
    if (!json_is_real(value))
        return json_compact(value);
    for (int digits = 15;; digits++) {
        char *text = memory_format("%.*g", digits, json_real_value(value));
        if (digits == 17 || strtod(text, NULL) == json_real_value(value))
            return text;
        free(text);
    }
}

static void flatten_json(json_t *value, const char *key, json_t *uses, struct bytes *out) {
    const char *inner_key;
    size_t index;
    json_t *inner;
    json_object_foreach (value, inner_key, inner)
        flatten_json(inner, inner_key, uses, out);
    json_array_foreach (value, index, inner)
        flatten_json(inner, key, uses, out);
    if (!value || json_is_object(value) || json_is_array(value) || out->len >= QUERY_LIMIT)
        return;
    AUTO_FREE char *text = scalar_text(value);
    if (!*text)
        return;
    int use = (int)json_integer_value(json_object_get(uses, key)) + 1;
    json_object_set_new(uses, key, json_integer(use));
    AUTO_FREE char *name = use == 1 ? memory_text(key) : memory_format("%s.%d_", key, use);
    add_parameter(out, span_of(name), span_of(text));
}

static void flatten_parts(struct multipart *form, struct bytes *out) {
    json_auto_t *values = json_object();
    while (multipart_next(form)) {
        struct span rest = form->content, line = span_cut(&rest, '\n');
        if (form->name.len && !form->type.data && span_trim(form->content).len)
            json_object_setn_new(values, form->name.data, form->name.len,
                                 json_clean_span(span_cut(&line, '\r'), QUERY_LIMIT));
    }
    const char *name;
    json_t *value;
    json_object_foreach (values, name, value)
        add_parameter(out, span_of(name), json_span(value));
}

static json_t *body_as_query(const char *content_type, struct span body) {
    AUTO_BYTES struct bytes query = {.limit = 2 * QUERY_LIMIT};
    struct span parameters = span_of(content_type ?: ""), type = span_cut(&parameters, ';');
    struct multipart form;
    struct error err;
    if (span_equals(type, "application/x-www-form-urlencoded")) {
        bytes_append(&query, body.data, MIN(body.len, QUERY_LIMIT), &err);
    } else if (span_equals(type, "application/json") || span_equals(type, "text/plain")) {
        json_auto_t *uses = json_object();
        json_auto_t *value =
            json_loadb(body.data, body.len, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
        flatten_json(value, "", uses, &query);
    } else if (!span_equals(type, "multipart/form-data")) {
        AUTO_FREE char *base64 = crypto_base64(body.data, MIN(body.len, QUERY_LIMIT));
        bytes_format(&query, &err, "__wb_post_data=%s", base64);
    } else if (multipart_begin(&form, content_type, body, &err)) {
        flatten_parts(&form, &query);
    }
    return json_clean_span((struct span){bytes_span(&query).data, MIN(query.len, QUERY_LIMIT)},
                           query.limit);
}

/* JavaScript's decodeURI. Where that throws, this appends nothing. */
static void add_decoded_uri(struct bytes *out, struct span text) {
    struct error full;
    size_t start = out->len;
    bool is_valid = true;
    for (size_t i = 0; i < text.len; i++) {
        int byte = url_escape_at(span_from(text, i));
        bool is_decoded = byte > 0 && !strchr(";/?:@&=+$,#", byte);
        is_valid &= text.data[i] != '%' || byte >= 0;
        bytes_append(out, is_decoded ? &(char){(char)byte} : text.data + i, 1, &full);
        i += is_decoded ? 2 : 0;
    }
    if (!is_valid || !text_is_utf8(span_from(bytes_span(out), start)))
        out->len = start;
}

static int by_bytes(const json_t *a, const json_t *b, void *user) {
    (void)user;
    return strcmp(json_string_value(a), json_string_value(b));
}

static json_t *sorted_strings(const json_t *strings) {
    json_auto_t *by_index = json_object();
    for (size_t i = 0; i < json_array_size(strings); i++) {
        AUTO_FREE char *index = memory_format("%zu", i);
        json_object_set(by_index, index, json_array_get(strings, i));
    }
    return json_sorted_values(by_index, SIZE_MAX, by_bytes, NULL);
}

/* Escaped as a browser's URL parser escapes a query. */
static void add_sorted_query(struct bytes *out, struct span query) {
    json_auto_t *parameters = json_array();
    struct error full;
    while (query.data) {
        AUTO_BYTES struct bytes escaped = {.limit = KEY_LIMIT};
        for (struct span rest = span_cut(&query, '&'); rest.len; rest = span_from(rest, 1)) {
            unsigned char c = (unsigned char)rest.data[0];
            if (c != '\t' && c != '\n' && c != '\r')
                bytes_format(&escaped, &full,
                             c <= ' ' || c > '~' || strchr("\"'<>", c) ? "%%%02X" : "%c", c);
        }
        json_array_append_new(parameters, json_string(bytes_span(&escaped).data));
    }
    json_auto_t *sorted = sorted_strings(parameters);
    for (size_t i = 0; i < json_array_size(sorted); i++)
        bytes_format(out, &full, "%c%s", i ? '&' : '?',
                     json_string_value(json_array_get(sorted, i)));
}

static struct span without_www(struct span host) {
    size_t len = span_starts(host, "www") ? 3 : 0;
    while (len && len < host.len && isdigit((unsigned char)host.data[len]))
        len++;
    return len && span_starts(span_from(host, len), ".") ? span_from(host, len + 1) : host;
}

static void add_surt(struct bytes *out, struct span text) {
    struct error full;
    if (!span_starts(text, "http:") && !span_starts(text, "https:")) {
        bytes_add(out, text, &full);
        return;
    }
    size_t len = 0;
    AUTO_FREE char *lower =
        (char *)u8_tolower((const uint8_t *)text.data, text.len, NULL, NULL, NULL, &len);
    struct url url = url_split(span_trim((struct span){lower, len}));
    for (struct span host = without_www(url.host); host.len;) {
        const char *dot = memrchr(host.data, '.', host.len);
        struct span label = dot ? span_from(host, (size_t)(dot - host.data) + 1) : host;
        bytes_format(out, &full, "%.*s%s", (int)label.len, label.data, dot ? "," : "");
        host.len -= label.len + (dot != NULL);
    }
    if (url.port.len)
        bytes_format(out, &full, ":%.*s", (int)url.port.len, url.port.data);
    bytes_add(out, SPAN(")"), &full);
    bytes_add(out, url.path.len ? url.path : SPAN("/"), &full);
    if (url.query.len)
        add_sorted_query(out, url.query);
}

static json_t *number_text(int64_t number) {
    return json_sprintf("%lld", (long long)number);
}

json_t *cdxj_line(const struct cdxj_entry *entry) {
    const char *uri = headers_find(entry->headers, "WARC-Target-URI");
    const char *digest = headers_find(entry->headers, "WARC-Payload-Digest");
    struct span parameters = span_of(entry->mime), mime = span_cut(&parameters, ';');
    json_auto_t *fields = json_pack("{ss so* so* ss* so so ss}", "url", uri, "mime",
                                    mime.len ? json_clean_span(span_trim(mime), KIB) : NULL,
                                    "status", entry->status ? number_text(entry->status) : NULL,
                                    "digest", digest ? strchr(digest, ':') + 1 : NULL, "length",
                                    number_text(entry->place.length), "offset",
                                    number_text(entry->place.offset), "filename", entry->filename);
    AUTO_BYTES struct bytes url = {.limit = KEY_LIMIT}, line = {.limit = 2 * KEY_LIMIT};
    struct error full;
    bytes_add(&url, span_of(uri), &full);
    if (entry->method && !text_equals(entry->method, "GET")) {
        json_auto_t *query = body_as_query(entry->request_type, entry->request_body);
        json_put(fields, "method", json_string(entry->method));
        if (json_string_length(query))
            json_object_set(fields, "requestBody", query);
        bytes_format(&url, &full, "%c__wb_method=%s&", strchr(uri, '?') ? '&' : '?', entry->method);
        add_decoded_uri(&url, json_span(query));
    }
    add_surt(&line, bytes_span(&url));
    bytes_add(&line, SPAN(" "), &full);
    const char *date = headers_find(entry->headers, "WARC-Date");
    for (size_t i = 0; i < strlen("2000-01-01T00:00:00"); i++)
        if (isdigit((unsigned char)date[i]))
            bytes_append(&line, date + i, 1, &full);
    AUTO_FREE char *text = json_compact(fields);
    bytes_format(&line, &full, " %s\n", text);
    return json_clean_span(bytes_span(&line), line.limit);
}

bool cdxj_join(const json_t *lines, struct bytes *out, struct error *err) {
    json_auto_t *sorted = sorted_strings(lines);
    for (size_t i = 0; i < json_array_size(sorted); i++)
        if (!bytes_add(out, json_span(json_array_get(sorted, i)), err))
            return false;
    return true;
}
