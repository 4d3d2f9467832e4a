/* The one error type. A call that can fail returns false or NULL and fills its last argument. */
#pragma once
#include <stdbool.h>

enum error_kind {
    ERR_INVALID = 1,
    ERR_UNAUTHORIZED,
    ERR_DENIED,
    ERR_NOT_FOUND,
    ERR_METHOD,
    ERR_CONFLICT,
    ERR_TOO_LARGE,
    ERR_LIMIT,
    ERR_UNAVAILABLE,
    ERR_SYSTEM,
};

struct error {
    enum error_kind kind;
    char message[640]; /* names the cause and the remedy, and holds no secret */
};

/* Both return false, so that failing takes one statement. */
__attribute__((format(printf, 3, 4))) bool error_set(struct error *err, enum error_kind kind,
                                                     const char *fmt, ...);
/* Turns the message into "context: message". */
__attribute__((format(printf, 2, 3))) bool error_prefix(struct error *err, const char *fmt, ...);
