/* The envelope of a CDP message. No I/O. */
#pragma once
#include "cdp/scan.h"

#define CDP_ID_SIZE 48
#define CDP_METHOD_SIZE 96
/* Chromium answers anything past about 300 levels with an error that has no id. */
#define CDP_COMMAND_DEPTH 256

struct cdp_message {
    bool has_id;
    int64_t id;
    char method[CDP_METHOD_SIZE];      /* unescaped; "" in a reply */
    char session[CDP_ID_SIZE];         /* unescaped; "" for the root */
    struct span params, result, error; /* as written, inside the text that was read */
    bool is_abridged;                  /* its long strings are null; see gather.h */
};

/* Both check the syntax of all of `text`. On failure `out` holds what was found up to the fault, so
 * that an error can still be addressed. */
bool cdp_message_read(struct span text, struct cdp_message *out, struct error *err);
/* Also requires an id and a method, and refuses unknown and repeated keys. */
bool cdp_message_read_command(struct span text, struct cdp_message *out, struct error *err);

/* The message in pieces, which point into `message` and `head`: the payload is not copied. */
struct cdp_pieces {
    char head[CDP_METHOD_SIZE + 64];
    struct span parts[6]; /* one is spare, for a terminator */
    size_t count, len;
};

/* The method and the session must need no escaping. */
void cdp_message_write(const struct cdp_message *message, struct cdp_pieces *out);

/* The "error" member of a reply; the caller frees it. */
char *cdp_error_text(int code, const char *message);

enum cdp_error_code {
    CDP_ERROR_REQUEST = -32600,
    CDP_ERROR_SESSION = -32001,
    CDP_ERROR_SERVER = -32000,
};
