#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

bool error_set(struct error *err, enum error_kind kind, const char *fmt, ...) {
    struct error made = {.kind = kind}; /* an argument may point into *err */
    va_list args;
    va_start(args, fmt);
    vsnprintf(made.message, sizeof made.message, fmt, args);
    va_end(args);
    *err = made;
    return false;
}

bool error_prefix(struct error *err, const char *fmt, ...) {
    char context[256];
    va_list args;
    va_start(args, fmt);
    vsnprintf(context, sizeof context, fmt, args);
    va_end(args);
    return error_set(err, err->kind, "%s: %s", context, err->message);
}
