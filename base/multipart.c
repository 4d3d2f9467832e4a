#include "base/multipart.h"

#include <stdio.h>

static struct span find(struct span text, const char *needle) {
    const char *at = text.len ? memmem(text.data, text.len, needle, strlen(needle)) : NULL;
    return at ? span_from(text, (size_t)(at - text.data)) : (struct span){0};
}

/* The value of a parameter in `type; a=1; b="two"`. Browsers write a quote within it as %22. */
static struct span parameter(struct span header, const char *name) {
    for (span_cut(&header, ';'); header.len;) {
        struct span key = span_trim(span_cut(&header, '=')), value;
        header = span_trim(header);
        if (span_starts(header, "\"")) {
            header = span_from(header, 1);
            value = span_cut(&header, '"');
            span_cut(&header, ';');
        } else {
            value = span_trim(span_cut(&header, ';'));
        }
        if (span_equals_nocase(key, name))
            return value;
    }
    return (struct span){0};
}

bool multipart_begin(struct multipart *form, const char *content_type, struct span body,
                     struct error *err) {
    struct span header = span_of(content_type), boundary = parameter(header, "boundary");
    *form = (struct multipart){0};
    if (!span_equals_nocase(span_trim(span_cut(&header, ';')), "multipart/form-data") ||
        !boundary.len || boundary.len > 70)
        return error_set(err, ERR_INVALID, "the body must be multipart/form-data, with a boundary");
    snprintf(form->delimiter, sizeof form->delimiter, "\r\n--%.*s", (int)boundary.len,
             boundary.data);
    const char *first =
        span_starts(body, form->delimiter + 2) ? form->delimiter + 2 : form->delimiter;
    form->rest = find(body, first);
    if (!form->rest.data)
        return error_set(err, ERR_INVALID,
                         "the body lacks the boundary that its Content-Type names");
    form->rest = span_from(form->rest, strlen(first));
    return true;
}

bool multipart_next(struct multipart *form) {
    form->done = span_starts(form->rest, "--");
    struct span end = find(form->rest, form->delimiter);
    if (!span_starts(form->rest, "\r\n") || !end.data)
        return false;
    struct span head = {form->rest.data, form->rest.len - end.len};
    struct span blank_line = find(head, "\r\n\r\n");
    if (!blank_line.data)
        return false;
    head.len -= blank_line.len;
    form->content = span_from(blank_line, 4);
    form->rest = span_from(end, strlen(form->delimiter));
    form->name = form->filename = (struct span){0};
    while (head.len) {
        struct span value = span_cut(&head, '\n');
        if (span_equals_nocase(span_cut(&value, ':'), "content-disposition")) {
            form->name = parameter(value, "name");
            form->filename = parameter(value, "filename");
        }
    }
    return true;
}
