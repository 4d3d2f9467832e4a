#include "cdp/gather.h"

static void skim(struct cdp_gather *gather, struct span piece) {
    for (size_t i = 0; i < piece.len; i++) {
        char c = piece.data[i];
        bool outer = gather->depth <= 1;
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
    gather->oversized = gather->in_string = gather->escaped = false;
    gather->envelope_len = gather->depth = 0;
}
