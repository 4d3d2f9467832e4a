/* The body of a request that Chromium has paused. No I/O. */
#pragma once
#include "base/json.h"
#include "base/multipart.h"

#define REQUEST_BODY_LIMIT ((size_t)256 << 20)

enum body_kind { BODY_UNTYPED, BODY_FORM, BODY_MULTIPART, BODY_JSON, BODY_OTHER };

struct request_body {
    const char *type;    /* its Content-Type, or ""; inside the request */
    enum body_kind kind; /* going by that */
    bool is_encoded;     /* compressed, or in a character set that is not based on ASCII */
    struct bytes bytes;
    /* The offsets in `bytes`, in order, at which something is left out: a file on the browser's
     * disk, a stream, or a piece that was too large to come through the pipe. */
    size_t *gaps, gap_count;
};

/* `request` is CDP's, and must outlast the body. Clear the body also after a failure. */
bool request_body_read(const json_t *request, struct request_body *body, struct error *err);
void request_body_clear(struct request_body *body);
#define AUTO_BODY __attribute__((cleanup(request_body_clear)))

/* Steps through a multipart body. Start one as {.body = ...}. */
struct body_parts {
    const struct request_body *body;
    struct multipart form; /* has the present part */
    bool has_gap;          /* the part is a file whose content is left out */
    bool started;
    size_t gaps_passed;
};

bool body_parts_next(struct body_parts *parts);
/* After the last part: whether every server reads it so, and nothing but files is left out. */
bool body_parts_were_regular(const struct body_parts *parts);

struct span media_type(struct span content_type); /* without its parameters */
bool media_type_ends(struct span content_type, const char *suffix);
const char *request_header(const json_t *request, const char *name); /* NULL if it has none */
/* Headers by name, as the list that Fetch.continueRequest takes. */
json_t *request_header_list(json_t *headers);
