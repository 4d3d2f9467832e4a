#include "identity/gate/websocket_frames.h"

#include "base/crypto.h"
#include "base/memory.h"

#include <nettle/sha1.h>

#define FINAL 0x80
#define RESERVED 0x70
#define MASKED 0x80
#define MASK_BYTES 4
#define TWO_BYTES 126
#define EIGHT_BYTES 127

static size_t length_bytes(unsigned code) {
    return code == EIGHT_BYTES ? 8 : code == TWO_BYTES ? 2 : 0;
}

enum frame_parse frame_read(struct frame_reader *reader, struct span *in, struct frame_piece *out) {
    const unsigned char *head = reader->head;
    while (reader->head_len < 2 + length_bytes(head[1] & 0x7f) + MASK_BYTES) {
        if (!in->len)
            return FRAME_MORE;
        reader->head[reader->head_len++] = (unsigned char)*in->data;
        *in = span_from(*in, 1);
    }
    if (head[0] & RESERVED || !(head[1] & MASKED))
        return FRAME_BAD;
    size_t extra = length_bytes(head[1] & 0x7f), count = 0;
    uint64_t len = extra ? 0 : head[1] & 0x7f;
    for (size_t i = 0; i < extra; i++)
        len = len << 8 | head[2 + i];
    if (len && !in->len)
        return FRAME_MORE;
    for (; count < in->len && count < sizeof reader->unmasked && reader->offset < len; count++)
        reader->unmasked[count] =
            (char)(in->data[count] ^ head[2 + extra + reader->offset++ % MASK_BYTES]);
    *in = span_from(*in, count);
    bool whole = reader->offset == len;
    *out =
        (struct frame_piece){head[0] & 0x0f, {reader->unmasked, count}, whole && head[0] & FINAL};
    if (whole)
        reader->offset = reader->head_len = 0;
    return FRAME_DONE;
}

size_t frame_write_head(enum frame_kind kind, bool last, size_t len, char out[FRAME_MAX_HEAD]) {
    unsigned code = len > UINT16_MAX ? EIGHT_BYTES : len >= TWO_BYTES ? TWO_BYTES : (unsigned)len;
    size_t extra = length_bytes(code);
    out[0] = (char)(kind | (last ? FINAL : 0));
    out[1] = (char)code;
    for (size_t i = 0; i < extra; i++)
        out[2 + i] = (char)((uint64_t)len >> 8 * (extra - 1 - i));
    return 2 + extra;
}

char *frame_welcome(struct span key, const char *protocol) {
    static const char suffix[] = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
    struct sha1_ctx state;
    uint8_t digest[SHA1_DIGEST_SIZE];
    sha1_init(&state);
    sha1_update(&state, key.len, (const uint8_t *)key.data);
    sha1_update(&state, sizeof suffix - 1, (const uint8_t *)suffix);
    sha1_digest(&state, sizeof digest, digest);
    AUTO_FREE char *accept = crypto_base64(digest, sizeof digest);
    return memory_format("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n"
                         "Upgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n%s%s%s\r\n",
                         accept, protocol ? "Sec-WebSocket-Protocol: " : "", protocol ?: "",
                         protocol ? "\r\n" : "");
}
