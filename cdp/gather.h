/* Joins the pieces of one message. Past the limit it keeps only the envelope, with every nested
 * value emptied, so that the refusal can carry the right id wherever that id stood. No I/O. */
#pragma once
#include "base/bytes.h"

#define CDP_ABRIDGED_STRING ((size_t)64 << 10)

struct cdp_gather { /* start one as {.buffer.limit = N} */
    struct bytes buffer;
    bool oversized;
    char envelope[512];
    size_t envelope_len, depth;
    bool in_string, escaped;
    /* Optional; give it a limit. Of an oversized message it gets all but the strings longer than
     * CDP_ABRIDGED_STRING, which become null. It has no data if even that does not fit. */
    struct bytes abridged;
    size_t string_len;
    bool abridging_failed;
};

void cdp_gather_add(struct cdp_gather *gather, struct span piece);
/* Adds the last piece, and returns the message, or its envelope if `oversized` is set. The result
 * may point into `piece`, and is good until cdp_gather_reset. */
struct span cdp_gather_finish(struct cdp_gather *gather, struct span piece);
void cdp_gather_reset(struct cdp_gather *gather); /* also frees its memory */
