/* What a browser sends to the gate: SOCKS, plain HTTP for a proxy, and WebSocket frames. Where the
 * input is cut changes nothing. Whatever a request names, the proxy is asked for the judged host,
 * and the proxy's credentials are never part of a body. */
#include "identity/gate/forward.h"
#include "identity/gate/socks.h"
#include "identity/gate/websocket_frames.h"
#include "tests/fuzz/fuzz.h"

#include <llhttp.h>

#define TOKEN "YW5uOmh1bnRlcjIy" /* ann:hunter22 */

/* Each shorter piece is a copy of its own, so that reading past it is seen. */
static void check_socks(struct span in) {
    struct socks_request request;
    size_t used = 0, ignored;
    if (socks_read_greeting(in, &used) != SOCKS_DONE)
        return;
    assert(used <= in.len && used <= SOCKS_MAX_MESSAGE);
    assert(socks_read_greeting((struct span){in.data, used - 1}, &ignored) == SOCKS_MORE);
    in = span_from(in, used);
    enum socks_parse verdict = socks_read_request(in, &request, &used);
    assert(verdict != SOCKS_MORE || in.len < SOCKS_MAX_MESSAGE);
    if (verdict != SOCKS_DONE)
        return;
    assert(used <= in.len && used <= SOCKS_MAX_MESSAGE && !request.host[request.host_len]);
    assert(request.port == (uint8_t)in.data[used - 2] * 256 + (uint8_t)in.data[used - 1]);
    struct host host;
    struct error err;
    bool valid = host_parse((struct span){request.host, request.host_len}, &host, &err);
    if (in.data[3] == 3) {
        assert(fuzz_same((struct span){request.host, request.host_len},
                         (struct span){in.data + 5, used - 7}));
        assert(!valid || strlen(request.host) == request.host_len);
    } else {
        assert(valid && host.is_address);
        assert(memcmp(host.address.bytes + 16 - (used - 6), in.data + 4, used - 6) == 0);
    }
    for (size_t len = 1; len < used; len++) {
        AUTO_FREE char *part = memcpy(memory_new(len), in.data, len);
        assert(socks_read_request((struct span){part, len}, &request, &ignored) == SOCKS_MORE);
    }
}

static bool forward_in_steps(struct span in, size_t step, struct bytes *out) {
    struct proxy proxy = {.username = "ann", .password = "hunter22"};
    struct forward *forward = forward_new(&proxy, &(struct host){.name = "judged.test"}, 8080);
    bool ok = true;
    while (ok && in.len)
        ok = forward_request(forward, fuzz_take(&in, step), out);
    AUTO_FREE char *echo = fuzz_text(bytes_span(out));
    forward_conceal(forward, echo, strlen(echo));
    assert(!strstr(echo, TOKEN));
    forward_free(forward);
    return ok;
}

static int check_target(llhttp_t *parser, const char *at, size_t n) {
    assert(parser->method != HTTP_TRACE && parser->method != HTTP_CONNECT);
    assert(span_starts((struct span){at, n}, "http://judged.test:8080/"));
    return 0;
}

static int check_body(llhttp_t *parser, const char *at, size_t n) {
    assert(!fuzz_holds((struct span){at, n}, TOKEN) ||
           fuzz_holds(*(struct span *)parser->data, TOKEN));
    return 0;
}

static void check_forward(struct span in, size_t step) {
    static const llhttp_settings_t as_the_proxy = {.on_url = check_target, .on_body = check_body};
    AUTO_BYTES struct bytes whole = {.limit = 16 * MIB}, parts = {.limit = 16 * MIB};
    assert(forward_in_steps(in, in.len, &whole) == forward_in_steps(in, step, &parts));
    assert(fuzz_same(bytes_span(&whole), bytes_span(&parts)));
    llhttp_t parser;
    llhttp_init(&parser, HTTP_REQUEST, &as_the_proxy);
    parser.data = &in;
    llhttp_execute(&parser, bytes_span(&whole).data, whole.len);
}

static bool read_frames(struct span in, size_t step, struct bytes *out) {
    struct frame_reader reader = {0};
    struct frame_piece piece;
    while (in.len) {
        for (struct span part = fuzz_take(&in, step); part.len;) {
            enum frame_parse verdict = frame_read(&reader, &part, &piece);
            if (verdict == FRAME_BAD)
                return false;
            if (verdict == FRAME_DONE)
                fuzz_add(out, piece.payload);
            if (verdict == FRAME_DONE && piece.last)
                fuzz_add(out, (struct span){&(char){(char)piece.kind}, 1});
        }
    }
    return true;
}

static void check_frames(struct span in, size_t step) {
    AUTO_BYTES struct bytes whole = {.limit = in.len}, parts = {.limit = in.len};
    assert(read_frames(in, in.len, &whole) == read_frames(in, step, &parts));
    assert(fuzz_same(bytes_span(&whole), bytes_span(&parts)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span in = fuzz_input(data, size);
    check_socks(in);
    check_forward(in, 1 + size % 13);
    check_frames(in, 1 + size % 13);
    return 0;
}
