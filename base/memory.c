#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *required(void *memory) {
    if (!memory) {
        fputs("vitrine: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *memory_new(size_t size) {
    return required(calloc(1, size ? size : 1));
}

char *memory_text(const char *text) {
    return required(strdup(text));
}

char *memory_format(const char *fmt, ...) {
    char *text = NULL;
    va_list args;
    va_start(args, fmt);
    int len = vasprintf(&text, fmt, args);
    va_end(args);
    return required(len < 0 ? NULL : text);
}

/* The array's capacity is the next power of two, so it need not be stored. */
void *memory_extend(void *items, size_t count, size_t item_size) {
    if (!(count & (count - 1)))
        items = reallocarray(items, count ? 2 * count : 1, item_size);
    if (!items)
        abort();
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}
