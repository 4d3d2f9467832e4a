#include "recorder/warc/headers.h"

#include <strings.h>

void headers_add(json_t *headers, const char *name, json_t *value) {
    if (value)
        json_array_append_new(headers,
                              json_pack("{so so}", "name", json_clean(name), "value", value));
}

const char *headers_find(const json_t *headers, const char *name) {
    for (size_t i = 0; i < json_array_size(headers); i++)
        if (!strcasecmp(json_text_or(json_array_get(headers, i), "name", ""), name))
            return json_text_at(json_array_get(headers, i), "value");
    return NULL;
}

static bool end_line(struct bytes *out, size_t start, struct error *err) {
    for (size_t i = start; i < out->len; i++)
        if (out->data[i] == '\r' || out->data[i] == '\n')
            out->data[i] = ' ';
    return bytes_add(out, SPAN("\r\n"), err);
}

bool headers_write(struct bytes *out, const char *first_line, const json_t *headers,
                   struct error *err) {
    size_t start = out->len;
    if (!bytes_add(out, span_of(first_line), err) || !end_line(out, start, err))
        return false;
    for (size_t i = 0; i < json_array_size(headers); i++) {
        const json_t *header = json_array_get(headers, i);
        start = out->len;
        if (!bytes_format(out, err, "%s: %s", json_text_or(header, "name", ""),
                          json_text_or(header, "value", "")) ||
            !end_line(out, start, err))
            return false;
    }
    return bytes_add(out, SPAN("\r\n"), err);
}

json_t *headers_read(struct span *text, struct span *first_line) {
    const char *end = text->len ? memmem(text->data, text->len, "\r\n\r\n", 4) : NULL;
    if (!end)
        return NULL;
    struct span lines = {text->data, (size_t)(end - text->data)};
    *text = span_from(*text, lines.len + 4);
    *first_line = span_trim(span_cut(&lines, '\n'));
    json_t *headers = json_array();
    while (lines.data) {
        struct span value = span_cut(&lines, '\n'), name = span_cut(&value, ':');
        value = value.data ? span_trim(value) : SPAN("");
        json_array_append_new(headers, json_pack("{so so}", "name", json_clean_span(name, name.len),
                                                 "value", json_clean_span(value, value.len)));
    }
    return headers;
}
