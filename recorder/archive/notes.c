#include "recorder/archive/notes.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "recorder/masking/fields.h"
#include "recorder/masking/masker.h"

#include <ctype.h>
#include <sys/param.h>

#define PLACE_LIMIT 300
#define NAME_LIMIT 40
#define VALUE_LIMIT 80
#define SUMMARY_LIMIT 600

json_t *notes_line(struct span text, size_t limit) {
    AUTO_BYTES struct bytes line = {.limit = 8 * limit + KIB};
    struct error full;
    text = span_trim(text);
    marks_add_readable(&line, (struct span){text.data, MIN(text.len, 4 * limit)}, &full);
    size_t len = 0;
    for (size_t i = 0; i < line.len; i++) {
        bool is_space = isspace((unsigned char)line.data[i]);
        if (!is_space || !len || line.data[len - 1] != ' ')
            line.data[len++] = (char)(is_space ? ' ' : line.data[i]);
    }
    line.len = len;
    if (text.len > 4 * limit)
        bytes_add(&line, SPAN("\xe2\x80\xa6"), &full);
    return json_clean_span(bytes_span(&line), limit);
}

json_t *notes_place(struct span text) {
    struct url url = url_split(text);
    struct span fragment = span_from(text, (size_t)(url.host.data - text.data));
    return notes_line(span_cut(&fragment, '#'), PLACE_LIMIT);
}

struct summary {
    struct bytes text;
    size_t left_out;
};

static void add_field(void *user, const struct field *field) {
    struct summary *summary = user;
    struct error full;
    if (!field->value.len && !field->filename.len)
        return;
    if (summary->text.len > SUMMARY_LIMIT) {
        summary->left_out++;
        return;
    }
    json_auto_t *name = notes_line(field->name, NAME_LIMIT);
    json_auto_t *value =
        notes_line(field->filename.data ? field->filename : field->value, VALUE_LIMIT);
    bytes_format(&summary->text, &full, "%s%s%s%s%s", summary->text.len ? ", " : "",
                 json_string_value(name), json_string_length(name) ? " " : "",
                 field->filename.data ? "(a file) " : "", json_string_value(value));
}

json_t *notes_summary(const char *content_type, struct span body) {
    struct summary summary = {.text.limit = 4 * KIB};
    struct error full;
    bool is_binary = masker_is_binary(body);
    if (fields_format_of(content_type, body) != FIELDS_NONE ||
        (is_binary && span_contains(body, "{\"")))
        fields_each(content_type, body, add_field, &summary);
    if (summary.left_out)
        bytes_format(&summary.text, &full, ", and %zu more", summary.left_out);
    AUTO_BYTES struct bytes text = summary.text;
    if (text.len)
        return json_clean_span(bytes_span(&text), text.limit);
    if (is_binary || !text_is_utf8(body))
        return json_sprintf("%zu bytes of binary data", body.len);
    return notes_line(body, SUMMARY_LIMIT);
}

json_t *notes_by_seq(struct span lines) {
    json_t *notes = json_object();
    while (lines.len) {
        struct span line = span_cut(&lines, '\n');
        json_auto_t *note = json_loadb(line.data, line.len, 0, NULL);
        AUTO_FREE char *seq = json_compact(json_at(note, "seq"));
        json_object_set(notes, seq, note);
    }
    return notes;
}

void notes_join(const json_t *by_seq, json_t *entry) {
    AUTO_FREE char *seq = json_compact(json_at(entry, "seq"));
    json_object_set(entry, "content", json_object_get(by_seq, seq));
}
