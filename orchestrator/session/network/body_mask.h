/* A request's body as an approver may see it. It is changed in place and not parsed and written
 * again, so that repeated keys and odd numbers show as they would be sent. No I/O. */
#pragma once
#include "base/json.h"
#include "base/text.h"

struct body_masking {
    const json_t *names;    /* whole names of fields, besides the well-known ones */
    struct text_list words; /* parts of names; "*" for all */
};

/* Appends the text with *** for the values of such fields of a form or of JSON, and stars for all
 * but the last four digits of a card's number. False if it was cut off at the limit of `out`. */
bool body_mask(const char *content_type, struct span body, const struct body_masking *masking,
               struct bytes *out);
