/* The scanner accepts what jansson accepts, and finds the same values. It differs on purpose for
 * lone surrogates, numbers out of range, NUL in a key and deep nesting. An envelope that is written
 * reads back the same. Where a message is cut never changes what is gathered. */
#include "cdp/gather.h"
#include "cdp/message.h"
#include "tests/fuzz/fuzz.h"

#define COMPARED_DEPTH 6

static size_t depth_of(json_t *value) {
    size_t deepest = 0, index, depth;
    const char *key;
    json_t *inner;
    json_object_foreach (value, key, inner)
        deepest = (depth = depth_of(inner)) > deepest ? depth : deepest;
    json_array_foreach (value, index, inner)
        deepest = (depth = depth_of(inner)) > deepest ? depth : deepest;
    return deepest + (json_is_object(value) || json_is_array(value));
}

static void compare(struct span text, json_t *value, int depth) {
    char plain[128];
    double number;
    struct span string = json_span(value);
    bool fits = string.data && string.len < sizeof plain && strlen(string.data) == string.len;
    assert(text.data && cdp_string(text, plain, sizeof plain) == fits);
    assert(!fits || span_equals(string, plain));
    if (text.len < 40)
        assert(cdp_number(text, &number) == json_is_number(value));
    if (text.len < 40 && json_is_number(value))
        assert(number == json_number_value(value));
    if (depth == COMPARED_DEPTH)
        return;
    const char *key;
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner)
        if (strlen(key) < sizeof plain)
            compare(cdp_find_last(text, key), inner, depth + 1);
    struct cdp_walk walk = cdp_walk_begin(text);
    json_array_foreach (value, index, inner) {
        assert(cdp_walk_next(&walk));
        compare(walk.value, inner, depth + 1);
    }
    assert(!json_is_array(value) || (!cdp_walk_next(&walk) && !walk.bad));
}

static bool is_well_formed(struct span text) {
    struct cdp_walk walk = cdp_walk_begin(text);
    while (cdp_walk_next(&walk))
        continue;
    return walk.done && !walk.bad;
}

static size_t count_openers(struct span text) {
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += text.data[i] == '[' || text.data[i] == '{';
    return count;
}

/* Returns jansson's reading, if it has one. */
static json_t *check_scanner(struct span text) {
    bool accepted = is_well_formed(text);
    if (memchr(text.data, 0, text.len)) { /* jansson drops one that follows a number */
        assert(!accepted);
        return NULL;
    }
    json_error_t problem;
    struct error err;
    json_t *full =
        json_loadb(text.data, text.len, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &problem);
    json_auto_t *built = accepted ? cdp_parse(text, &err) : NULL;
    if (full) {
        if (depth_of(full) > CDP_MAX_DEPTH + 1)
            assert(!accepted);
        if (count_openers(text) <= CDP_MAX_DEPTH + 1)
            assert(accepted);
        if (accepted)
            compare(span_trim(text), full, 0);
    } else if (accepted) {
        assert(json_error_code(&problem) == json_error_numeric_overflow ||
               json_error_code(&problem) == json_error_null_byte_in_key ||
               text_starts(problem.text, "invalid Unicode '"));
    }
    if (built)
        compare(span_trim(text), built, 0);
    return full;
}

static void check_command(struct span text, json_t *full) {
    struct cdp_message message, again;
    struct error err = {0};
    if (!cdp_message_read_command(text, &message, &err)) {
        fuzz_check_error(&err);
        return;
    }
    assert(is_well_formed(text));
    if (full) {
        assert(json_object_size(full) <= 4 && depth_of(full) <= CDP_COMMAND_DEPTH + 1);
        assert(json_number_value(json_object_get(full, "id")) == (double)message.id);
        assert(span_equals(json_span(json_object_get(full, "method")), message.method));
        assert(text_equals(json_text_or(full, "sessionId", ""), message.session));
        assert(json_is_object(json_object_get(full, "params")) == (message.params.data != NULL));
    }
    struct cdp_pieces pieces;
    AUTO_BYTES struct bytes written = {.limit = 2 * text.len + KIB};
    cdp_message_write(&message, &pieces);
    for (size_t i = 0; i < pieces.count; i++)
        fuzz_add(&written, pieces.parts[i]);
    assert(written.len == pieces.len);
    assert(cdp_message_read_command(bytes_span(&written), &again, &err));
    assert(again.id == message.id && text_equals(again.method, message.method) &&
           text_equals(again.session, message.session));
    assert(fuzz_same(again.params, message.params.data ? message.params : SPAN("{}")));
}

static void check_gather(struct span text, size_t limit, size_t step) {
    struct cdp_gather whole = {.buffer.limit = limit}, parts = {.buffer.limit = limit};
    struct span rest = text, want = cdp_gather_finish(&whole, text);
    while (rest.len > step)
        cdp_gather_add(&parts, fuzz_take(&rest, step));
    assert(fuzz_same(cdp_gather_finish(&parts, rest), want));
    assert(whole.oversized == (text.len > limit) && parts.oversized == whole.oversized);
    assert(whole.oversized || fuzz_same(want, text));
    struct cdp_message message, envelope;
    struct error err;
    if (want.len < sizeof whole.envelope && cdp_message_read(text, &message, &err))
        assert(cdp_message_read(want, &envelope, &err) && envelope.id == message.id &&
               text_equals(envelope.session, message.session));
    cdp_gather_reset(&whole);
    cdp_gather_reset(&parts);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct span text = fuzz_input(data, size);
    json_auto_t *full = check_scanner(text);
    check_command(text, full);
    check_gather(text, size / 2, 1 + size % 7);
    check_gather(text, size, 1 + size / 3);
    return 0;
}
