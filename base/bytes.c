#include "base/bytes.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

bool span_equals(struct span span, const char *text) {
    return span.len == strlen(text) && span_starts(span, text);
}

bool span_equals_nocase(struct span span, const char *text) {
    return span.data && span.len == strlen(text) && strncasecmp(span.data, text, span.len) == 0;
}

bool span_starts(struct span span, const char *prefix) {
    size_t len = strlen(prefix);
    return span.data && span.len >= len && memcmp(span.data, prefix, len) == 0;
}

bool span_contains(struct span span, const char *needle) {
    return span.data && memmem(span.data, span.len, needle, strlen(needle));
}

struct span span_trim(struct span span) {
    while (span.len && isspace((unsigned char)span.data[0]))
        span = span_from(span, 1);
    while (span.len && isspace((unsigned char)span.data[span.len - 1]))
        span.len--;
    return span;
}

struct span span_cut(struct span *rest, char separator) {
    struct span first = *rest;
    const char *at = first.len ? memchr(first.data, separator, first.len) : NULL;
    if (at)
        first.len = (size_t)(at - first.data);
    *rest = at ? span_from(*rest, first.len + 1) : (struct span){0};
    return first;
}

bool span_copy(struct span span, char *out, size_t size) {
    out[0] = '\0';
    if (span.len >= size || (span.len && memchr(span.data, '\0', span.len)))
        return false;
    if (span.len)
        memcpy(out, span.data, span.len);
    out[span.len] = '\0';
    return true;
}

bool bytes_append(struct bytes *buf, const void *src, size_t n, struct error *err) {
    if (n > buf->limit - buf->len)
        return error_set(err, ERR_TOO_LARGE, "larger than the limit of %zu bytes", buf->limit);
    size_t need = buf->len + n;
    if (need > buf->cap || !buf->data) {
        size_t cap = need > buf->limit / 2 ? buf->limit : need * 2;
        char *grown = realloc(buf->data, cap + 1);
        if (!grown)
            return error_set(err, ERR_SYSTEM, "cannot allocate %zu bytes", cap);
        buf->data = grown;
        buf->cap = cap;
    }
    if (n)
        memcpy(buf->data + buf->len, src, n);
    buf->len = need;
    buf->data[need] = '\0';
    return true;
}

bool bytes_add(struct bytes *buf, struct span span, struct error *err) {
    return bytes_append(buf, span.data, span.len, err);
}

bool bytes_format(struct bytes *buf, struct error *err, const char *fmt, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, fmt);
    int len = vasprintf(&text, fmt, args);
    va_end(args);
    if (len < 0)
        return error_set(err, ERR_SYSTEM, "out of memory");
    bool ok = bytes_append(buf, text, (size_t)len, err);
    free(text);
    return ok;
}

void bytes_consume(struct bytes *buf, size_t n) {
    if (!n)
        return;
    buf->len -= n;
    memmove(buf->data, buf->data + n, buf->len + 1);
}

void bytes_clear(struct bytes *buf) {
    free(buf->data);
    *buf = (struct bytes){.limit = buf->limit};
}
