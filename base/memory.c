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
