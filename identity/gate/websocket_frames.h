/* The server's side of a WebSocket (RFC 6455), as far as the gate needs it. No I/O. */
#pragma once
#include "base/bytes.h"

#include <stdint.h>

#define FRAME_MAX_HEAD 14

enum frame_kind { FRAME_CONTINUATION, FRAME_TEXT, FRAME_BINARY, FRAME_CLOSE = 8 };
enum frame_parse { FRAME_BAD, FRAME_MORE, FRAME_DONE };

struct frame_reader { /* starts zeroed */
    unsigned char head[FRAME_MAX_HEAD];
    size_t head_len;
    uint64_t offset; /* in the payload */
    char unmasked[16384];
};

struct frame_piece {
    enum frame_kind kind;
    struct span payload; /* valid until the next call */
    bool last;           /* of its message */
};

/* Takes bytes off `in`. On FRAME_DONE, `out` is the next piece of a frame. */
enum frame_parse frame_read(struct frame_reader *reader, struct span *in, struct frame_piece *out);
size_t frame_write_head(enum frame_kind kind, bool last, size_t len, char out[FRAME_MAX_HEAD]);
/* The answer to a handshake. `protocol` may be NULL. The caller frees it. */
char *frame_welcome(struct span key, const char *protocol);
