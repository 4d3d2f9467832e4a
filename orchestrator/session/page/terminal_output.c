#include "orchestrator/session/page/terminal_output.h"

#include "base/json.h"
#include "base/memory.h"

#define LIMIT (256 * KIB)

/* A control sequence ends with a letter or the like, and a window's title with a bell. */
static size_t escape_length(struct span text) {
    size_t len = 2;
    if (span_starts(text, "\x1b[")) {
        while (len < text.len && text.data[len] < '@')
            len++;
        len++;
    } else if (span_starts(text, "\x1b]")) {
        while (len < text.len && text.data[len] != '\a' && text.data[len] != '\x1b')
            len++;
        if (len < text.len && text.data[len] == '\a')
            len++;
    }
    return len < text.len ? len : text.len;
}

/* This leaves out spaces and line breaks too, since a shell adds its own where a line wraps. */
static void add_shown(struct bytes *out, struct span text) {
    struct error full;
    out->limit = LIMIT;
    while (text.len) {
        unsigned char c = (unsigned char)text.data[0];
        if (c > ' ' && !bytes_append(out, &c, 1, &full))
            return;
        text = span_from(text, c == '\x1b' ? escape_length(text) : 1);
    }
}

/* As in ["stdout", "text"] and {"type": "output", "data": "text"}. */
static struct span payload_of(const json_t *wrapper) {
    const json_t *last = json_array_get(wrapper, json_array_size(wrapper) - 1);
    return json_span(last ? last : json_object_get(wrapper, "data"));
}

void terminal_output_add(struct terminal_output *output, struct span message) {
    bool may_wrap = message.len < LIMIT && (span_starts(message, "[") || span_starts(message, "{"));
    json_auto_t *wrapper =
        may_wrap ? json_loadb(message.data, message.len, JSON_ALLOW_NUL, NULL) : NULL;
    add_shown(&output->shown[0], wrapper ? payload_of(wrapper) : message);
    if (!wrapper && message.len)
        add_shown(&output->shown[1], span_from(message, 1));
}

bool terminal_output_has(const struct terminal_output *output, struct span typed) {
    AUTO_BYTES struct bytes wanted = {0};
    add_shown(&wanted, typed);
    return !wanted.len || span_contains(bytes_span(&output->shown[0]), wanted.data) ||
           span_contains(bytes_span(&output->shown[1]), wanted.data);
}

void terminal_output_clear(struct terminal_output *output) {
    for (size_t i = 0; i < COUNT(output->shown); i++)
        bytes_clear(&output->shown[i]);
}
