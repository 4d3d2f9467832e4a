/* Borrowed spans, and growing buffers with a limit. */
#pragma once
#include "base/error.h"

#include <stddef.h>
#include <string.h>

struct span {
    const char *data; /* NULL: absent, which is not the same as empty */
    size_t len;
};

#define SPAN(literal) ((struct span){literal, sizeof(literal) - 1})

static inline struct span span_of(const char *text) {
    return (struct span){text, text ? strlen(text) : 0};
}

static inline struct span span_from(struct span span, size_t offset) {
    return (struct span){span.data + offset, span.len - offset};
}

bool span_equals(struct span span, const char *text);
bool span_equals_nocase(struct span span, const char *text);
bool span_starts(struct span span, const char *prefix);
bool span_contains(struct span span, const char *needle);
struct span span_trim(struct span span);
/* Returns what comes before the first `separator`, and leaves what follows it in *rest. Without a
 * separator it returns everything and makes *rest absent. */
struct span span_cut(struct span *rest, char separator);
/* Copies as a C string. False, leaving "", if it does not fit or holds a NUL. */
bool span_copy(struct span span, char *out, size_t size);

/* Start one as {.limit = N}. Once anything is appended, a NUL follows the data. */
struct bytes {
    char *data;
    size_t len, cap, limit;
};

/* On failure `buf` is unchanged. `src` must not point into `buf`. */
bool bytes_append(struct bytes *buf, const void *src, size_t n, struct error *err);
bool bytes_add(struct bytes *buf, struct span span, struct error *err);
__attribute__((format(printf, 3, 4))) bool bytes_format(struct bytes *buf, struct error *err,
                                                        const char *fmt, ...);
void bytes_consume(struct bytes *buf, size_t n); /* drops the first n bytes */
void bytes_clear(struct bytes *buf);             /* frees the memory, keeps the limit */

static inline struct span bytes_span(const struct bytes *buf) {
    return (struct span){buf->data ? buf->data : "", buf->len};
}

#define AUTO_BYTES __attribute__((cleanup(bytes_clear)))
