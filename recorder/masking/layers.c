#include "recorder/masking/layers.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"

#define MAX_BASE64_DEPTH 2
#define SHORTEST_BASE64 8
#define SHORTEST_WRAPPED_LINE 60

struct escape {
    size_t len; /* as written; 0 if there is none */
    char decoded[4];
    size_t decoded_len;
};

static struct escape escape_of_byte(size_t len, char byte) {
    return (struct escape){len, {byte}, 1};
}

static struct escape escape_of_code(size_t len, int64_t code) {
    struct escape escape = {.len = len};
    if (code >= 0 && code <= 0x10ffff)
        escape.decoded_len = text_utf8_put((uint32_t)code, escape.decoded);
    return escape.decoded_len ? escape : (struct escape){0};
}

static int64_t read_hex(struct span text, size_t from, size_t digits) {
    int64_t value = 0;
    for (size_t at = from; at < from + digits; at++) {
        int digit = at < text.len ? text_hex_digit(text.data[at]) : -1;
        if (digit < 0)
            return -1;
        value = value * 16 + digit;
    }
    return value;
}

static struct escape read_backslash(struct span text) {
    static const char letters[] = "\"'\\/bfnrt", plain[] = "\"'\\/\b\f\n\r\t";
    if (text.len < 2 || !text.data[1])
        return (struct escape){0};
    const char *letter = strchr(letters, text.data[1]);
    if (letter)
        return escape_of_byte(2, plain[letter - letters]);
    if (text.data[1] == 'x')
        return escape_of_code(4, read_hex(text, 2, 2));
    int64_t code = text.data[1] == 'u' ? read_hex(text, 2, 4) : -1;
    if (code < 0xd800 || code >= 0xdc00 || !span_starts(span_from(text, 6), "\\u"))
        return escape_of_code(6, code);
    int64_t low = read_hex(text, 8, 4) - 0xdc00;
    return escape_of_code(12,
                          low >= 0 && low < 0x400 ? 0x10000 + (code - 0xd800) * 0x400 + low : -1);
}

static struct escape read_reference(struct span text) {
    static const char *const named[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"};
    for (size_t i = 0; i < COUNT(named); i++)
        if (span_starts(text, named[i]))
            return escape_of_byte(strlen(named[i]), "&<>\"'"[i]);
    if (!span_starts(text, "&#"))
        return (struct escape){0};
    struct span rest = {text.data + 2, text.len < 11 ? text.len - 2 : 9};
    struct span digits = span_cut(&rest, ';');
    int64_t code = -1;
    if (rest.data && digits.len > 1 && (digits.data[0] | 0x20) == 'x')
        code = read_hex(digits, 1, digits.len - 1);
    else if (rest.data && !text_to_number(digits, 0, 0x10ffff, &code))
        code = -1;
    return escape_of_code(digits.len + 3, code);
}

static struct escape escape_at(struct span text, size_t at) {
    char first = text.data[at];
    if (first == '\\')
        return read_backslash(span_from(text, at));
    if (first == '&')
        return read_reference(span_from(text, at));
    int byte = first == '%' ? url_escape_at(span_from(text, at)) : -1;
    return byte < 0 ? (struct escape){0} : escape_of_byte(3, (char)byte);
}

static bool may_start_escape(char c) {
    return c == '\\' || c == '&' || c == '%';
}

bool layers_unescape(struct span text, struct bytes *out) {
    struct error full; /* the caller has given room for the whole text */
    size_t written = 0;
    for (size_t at = 0; at < text.len; at++) {
        if (!may_start_escape(text.data[at]))
            continue;
        struct escape escape = escape_at(text, at);
        if (!escape.len)
            continue;
        bytes_append(out, text.data + written, at - written, &full);
        bytes_append(out, escape.decoded, escape.decoded_len, &full);
        written = at + escape.len;
        at = written - 1;
    }
    return written && bytes_add(out, span_from(text, written), &full);
}

/* Follows a text and its unescaped form side by side. */
struct unescaping {
    struct span text;
    size_t outer, inner;
};

/* Offsets must come in order. One that falls inside a character is rounded down, or with `is_end`
 * up. */
static size_t outer_offset(struct unescaping *walk, size_t inner, bool is_end) {
    while (walk->inner < inner) {
        struct escape escape = escape_at(walk->text, walk->outer);
        size_t step = escape.len ? escape.decoded_len : 1;
        if (walk->inner + step > inner)
            return walk->outer + (is_end ? escape.len : 0);
        walk->outer += escape.len ?: 1;
        walk->inner += step;
    }
    return walk->outer;
}

struct search {
    layer_search_fn *search;
    const void *user;
    int escapes, base64_depth; /* the layers that have been peeled off */
};

static void search_text(struct search search, struct span text, struct marked_ranges *out);

/* Each is one more than the character's value, in either of the two alphabets. */
// clang-format off
#define FOUR(c, v) [(c)] = (v), [(c) + 1] = (v) + 1, [(c) + 2] = (v) + 2, [(c) + 3] = (v) + 3
#define TEN(c, v) FOUR(c, v), FOUR((c) + 4, (v) + 4), [(c) + 8] = (v) + 8, [(c) + 9] = (v) + 9
#define LETTERS(c, v) TEN(c, v), TEN((c) + 10, (v) + 10), FOUR((c) + 20, (v) + 20), \
    [(c) + 24] = (v) + 24, [(c) + 25] = (v) + 25
static const uint8_t sextets[256] = {LETTERS('A', 1), LETTERS('a', 27), TEN('0', 53),
                                     ['+'] = 63, ['-'] = 63, ['/'] = 64, ['_'] = 64};
// clang-format on

static bool is_base64(char c) {
    return sextets[(uint8_t)c];
}

/* The offset in `run` of its character number `wanted`, not counting line breaks. `at` and `passed`
 * carry the position from one call to the next. */
static size_t offset_in_run(struct span run, size_t wanted, size_t *at, size_t *passed) {
    for (; *at < run.len && *passed < wanted; ++*at)
        *passed += is_base64(run.data[*at]);
    return *at;
}

static void search_decoded(struct search search, struct span run, size_t offset,
                           struct marked_ranges *out) {
    char small[256];
    AUTO_FREE char *large = run.len > sizeof small ? memory_new(run.len) : NULL;
    char *decoded = large ?: small;
    size_t len = 0;
    unsigned bits = 0, bit_count = 0;
    for (size_t i = 0; i < run.len; i++) {
        if (!is_base64(run.data[i]))
            continue;
        bits = bits << 6 | (sextets[(uint8_t)run.data[i]] - 1U);
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            decoded[len++] = (char)(bits >> bit_count);
        }
    }
    AUTO_RANGES struct marked_ranges found = {0};
    search_text(search, (struct span){decoded, len}, &found);
    marks_merge(&found);
    size_t at = 0, passed = 0;
    for (const struct marked_range *range = found.items; range && range < found.items + found.count;
         range++) {
        size_t start = offset_in_run(run, range->start * 4 / 3, &at, &passed);
        size_t end = offset_in_run(run, (range->end * 4 + 2) / 3, &at, &passed);
        marks_add(out, offset + start, offset + end, range->mark);
    }
}

static size_t end_of_run(struct span text, size_t start) {
    for (size_t at = start;;) {
        size_t line = at;
        while (at < text.len && is_base64(text.data[at]))
            at++;
        if (at - line < SHORTEST_WRAPPED_LINE)
            return at;
        size_t end = at;
        at += span_starts(span_from(text, at), "\r\n") ? 2 : span_starts(span_from(text, at), "\n");
        if (at == end)
            return end;
    }
}

/* Other text may stand right before the base64, so each of the four alignments is tried. */
static void search_base64(struct search search, struct span text, struct marked_ranges *out) {
    search.base64_depth++;
    search.escapes = 1;
    for (size_t start = 0, end; start < text.len; start = end + 1) {
        end = end_of_run(text, start);
        for (size_t from = start; from < start + 4 && from + SHORTEST_BASE64 <= end; from++)
            search_decoded(search, (struct span){text.data + from, end - from}, from, out);
    }
}

static void search_text(struct search search, struct span text, struct marked_ranges *out) {
    AUTO_BYTES struct bytes inner = {.limit = text.len + 1};
    bool has_inner = search.escapes < LAYERS_MAX_ESCAPES && layers_unescape(text, &inner);
    search.search(search.user, &(struct layer){text, search.base64_depth > 0, !has_inner}, out);
    if (search.base64_depth < MAX_BASE64_DEPTH && (!has_inner || !search.escapes))
        search_base64(search, text, out);
    if (!has_inner)
        return;
    AUTO_RANGES struct marked_ranges found = {0};
    search.escapes++;
    search_text(search, bytes_span(&inner), &found);
    marks_merge(&found);
    struct unescaping walk = {.text = text};
    for (size_t i = 0; i < found.count; i++) {
        size_t start = outer_offset(&walk, found.items[i].start, false);
        marks_add(out, start, outer_offset(&walk, found.items[i].end, true), found.items[i].mark);
    }
}

void layers_search(struct span text, size_t offset, layer_search_fn *search, const void *user,
                   struct marked_ranges *out) {
    size_t first = out->count;
    search_text((struct search){.search = search, .user = user}, text, out);
    for (size_t i = first; i < out->count; i++) {
        out->items[i].start += offset;
        out->items[i].end += offset;
    }
}
