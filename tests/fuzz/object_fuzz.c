/* An encrypted object gives its bytes back wherever it is cut into pieces, and is refused after any
 * change. Bytes that were never encrypted are refused. */
#include "orchestrator/s3/object_cipher.h"
#include "tests/fuzz/fuzz.h"

static const struct mac_key secret;

static bool collect(void *out, struct span plain, struct error *err) {
    return bytes_add(out, plain, err);
}

static bool read_in_pieces(struct span object, size_t piece, struct bytes *out) {
    struct object_reader reader = {.secret = &secret, .place = "a", .sink = collect, .user = out};
    struct error err;
    while (object.len)
        if (!object_reader_add(&reader, fuzz_take(&object, piece), &err))
            return false;
    return object_reader_finish(&reader, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span in = fuzz_input(data, size);
    size_t piece = 1 + fuzz_byte(&in) * 7, repeats = 1 + fuzz_byte(&in), place = fuzz_byte(&in);
    AUTO_BYTES struct bytes plain = {.limit = 512 * KIB};
    AUTO_BYTES struct bytes object = {.limit = MIB};
    AUTO_BYTES struct bytes back = {.limit = 4 * MIB};
    struct error err;
    while (repeats && bytes_add(&plain, in, &err))
        repeats--;
    assert(!read_in_pieces(in, piece, &back) && !back.len);
    assert(object_encrypt(&secret, "a", bytes_span(&plain), &object, &err));
    assert(read_in_pieces(bytes_span(&object), piece, &back));
    assert(fuzz_same(bytes_span(&plain), bytes_span(&back)));
    place = place * (object.len - 1) / UINT8_MAX;
    assert(!read_in_pieces((struct span){object.data, place}, piece, &back));
    object.data[place] ^= 1;
    assert(!read_in_pieces(bytes_span(&object), piece, &back));
    return 0;
}
