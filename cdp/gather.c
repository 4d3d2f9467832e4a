#include "cdp/gather.h"

/* Adds the character that skim has just read to the abridged copy. */
static void abridge(struct cdp_gather *gather, char c, bool was_in_string) {
    struct bytes *out = &gather->abridged;
    struct error full;
    gather->string_len = was_in_string ? gather->string_len + 1 : 1;
    if (gather->abridging_failed || gather->string_len > CDP_ABRIDGED_STRING + 1)
        return;
    bool too_long = gather->string_len > CDP_ABRIDGED_STRING;
    out->len -= too_long ? CDP_ABRIDGED_STRING : 0;
    gather->abridging_failed =
        !bytes_add(out, too_long ? SPAN("null") : (struct span){&c, 1}, &full);
    if (gather->abridging_failed)
        bytes_clear(out);
}

static void skim(struct cdp_gather *gather, struct span piece) {
    for (size_t i = 0; i < piece.len; i++) {
        char c = piece.data[i];
        bool outer = gather->depth <= 1, was_in_string = gather->in_string;
        if (gather->in_string) {
            gather->in_string = gather->escaped || c != '"';
            gather->escaped = !gather->escaped && c == '\\';
        } else if (c == '"') {
            gather->in_string = true;
        } else if (c == '{' || c == '[') {
            gather->depth++;
        } else if ((c == '}' || c == ']') && gather->depth) {
            outer = --gather->depth <= 1;
        }
        if (outer && gather->envelope_len < sizeof gather->envelope)
            gather->envelope[gather->envelope_len++] = c;
        abridge(gather, c, was_in_string);
    }
}

void cdp_gather_add(struct cdp_gather *gather, struct span piece) {
    struct error err;
    if (!gather->oversized && bytes_add(&gather->buffer, piece, &err))
        return;
    gather->oversized = true;
    skim(gather, bytes_span(&gather->buffer));
    bytes_clear(&gather->buffer);
    skim(gather, piece);
}

struct span cdp_gather_finish(struct cdp_gather *gather, struct span piece) {
    if (!gather->oversized && !gather->buffer.len && piece.len <= gather->buffer.limit)
        return piece;
    cdp_gather_add(gather, piece);
    if (gather->oversized)
        return (struct span){gather->envelope, gather->envelope_len};
    return bytes_span(&gather->buffer);
}

void cdp_gather_reset(struct cdp_gather *gather) {
    bytes_clear(&gather->buffer);
    bytes_clear(&gather->abridged);
    gather->oversized = gather->abridging_failed = gather->in_string = gather->escaped = false;
    gather->envelope_len = gather->depth = 0;
}
