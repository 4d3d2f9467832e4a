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
    const char *named = strcasestr(content_type, "boundary=");
    form->irregular = form->rest.data != body.data || !named || strpbrk(content_type, "*\\,") ||
                      strcasestr(named + 1, "boundary=");
    form->rest = span_from(form->rest, strlen(first));
    return true;
}

/* A browser writes form-data; name="..." and perhaps ; filename="...", and nothing else. */
static bool is_regular_disposition(const struct multipart *form, struct span value) {
    size_t len = strlen("form-data; name=\"\"") + form->name.len +
                 (form->filename.data ? strlen("; filename=\"\"") + form->filename.len : 0);
    bool escapes_quote = form->filename.data && form->filename.len &&
                         form->filename.data[form->filename.len - 1] == '\\';
    if (escapes_quote || span_contains(form->name, "\\"))
        return false;
    return span_starts(value, "form-data; name=\"") && value.len == len;
}

static void read_headers(struct multipart *form, struct span head) {
    form->name = form->filename = form->type = (struct span){0};
    while (head.len) {
        struct span value = span_cut(&head, '\n'), header = span_cut(&value, ':');
        if (span_equals_nocase(header, "content-disposition")) {
            form->irregular |= form->name.data != NULL;
            form->name = parameter(value, "name");
            form->filename = parameter(value, "filename");
            form->irregular |= !is_regular_disposition(form, span_trim(value));
        } else if (span_equals_nocase(header, "content-type")) {
            form->type = span_trim(value);
        } else if (!span_equals_nocase(header, "content-length")) {
            form->irregular = true;
        }
    }
    form->irregular |= !form->name.data;
}

bool multipart_next(struct multipart *form) {
    form->done = span_starts(form->rest, "--");
    struct span end = find(form->rest, form->delimiter);
    /* Some servers take a boundary without its line break, and some read on past the last one. */
    struct span bare_boundary = find(form->rest, form->delimiter + 2);
    form->irregular |= bare_boundary.len != (end.len ? end.len - 2 : 0);
    form->irregular |= form->done && end.data;
    if (!span_starts(form->rest, "\r\n") || !end.data)
        return false;
    struct span head = {form->rest.data, form->rest.len - end.len};
    struct span blank_line = find(head, "\r\n\r\n");
    if (!blank_line.data)
        return false;
    head.len -= blank_line.len;
    form->content = span_from(blank_line, 4);
    form->rest = span_from(end, strlen(form->delimiter));
    read_headers(form, head.len ? span_from(head, 2) : head);
    return true;
}
