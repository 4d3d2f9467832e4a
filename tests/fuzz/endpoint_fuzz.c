/* The head of a ws:// connection at the gate. The path that may hold the connect token is from the
 * first line and has no query. The origin that is judged is the value of one Origin header. */
#include "identity/gate/websocket_handshake.h"
#include "tests/fuzz/fuzz.h"

static bool lies_within(struct span part, struct span whole) {
    return part.data >= whole.data && part.data + part.len <= whole.data + whole.len;
}

static void check_header(struct span head, struct span value, const char *name) {
    if (!value.len)
        return;
    assert(lies_within(value, head) && !fuzz_holds(value, "\n"));
    const char *newline = memrchr(head.data, '\n', (size_t)(value.data - head.data));
    assert(newline);
    struct span before = {newline + 1, (size_t)(value.data - newline - 1)};
    assert(span_equals_nocase(span_trim(before), name));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span head = fuzz_input(data, size);
    struct websocket_handshake handshake;
    bool is_whole = websocket_handshake_read(head, &handshake);
    if (handshake.path.len)
        assert(lies_within(handshake.path, head) && !fuzz_holds(handshake.path, "?") &&
               !fuzz_holds(handshake.path, "\n"));
    if (span_starts(head, "GET /v1/connect/t0ken?a=1 HTTP/1.1\r\n"))
        assert(span_equals(handshake.path, "/v1/connect/t0ken"));
    if (!is_whole)
        return 0;
    check_header(head, handshake.origin, "origin:");
    check_header(head, handshake.key, "sec-websocket-key:");
    return 0;
}
