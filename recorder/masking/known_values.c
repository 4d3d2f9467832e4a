#include "recorder/masking/known_values.h"

#include "base/crypto.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "recorder/masking/layers.h"

#include <ctype.h>
#include <sys/param.h>

#define FILTER_BITS 18
#define LONGEST_IN_HEX 256
#define NONE SIZE_MAX

/* One way to write a value. */
struct spelling {
    char *text;
    size_t len;
    bool is_short;
    struct mark mark;
    size_t prefix; /* the index of the longest other spelling that starts this one, or NONE */
};

struct known_values {
    struct spelling *spellings; /* sorted, once they are finished */
    size_t count;
    json_t *hashes;                        /* of the values, as keys */
    uint8_t filter[1 << FILTER_BITS >> 3]; /* has a bit for the first bytes of each spelling */
};

/* A form writes a space as a plus, and nothing says whether a text is a form. */
static uint8_t fold(char c) {
    return c == '+' ? ' ' : (uint8_t)c;
}

static uint32_t filter_bit(const char *start) {
    uint32_t first = fold(start[0]) | fold(start[1]) << 8 | fold(start[2]) << 16;
    return first * 2654435761U >> (32 - FILTER_BITS);
}

static void add_spelling(struct known_values *known, struct span text, bool is_short,
                         struct mark mark) {
    if (text.len < KNOWN_SHORTEST)
        return;
    char *folded = memory_new(text.len);
    for (size_t i = 0; i < text.len; i++)
        folded[i] = (char)fold(text.data[i]);
    is_short |= text.len < KNOWN_DISTINCTIVE;
    *MEMORY_PUSH(known->spellings, known->count) =
        (struct spelling){folded, text.len, is_short, mark, NONE};
    uint32_t bit = filter_bit(folded);
    known->filter[bit >> 3] |= 1 << (bit & 7);
}

/* A search decodes a text's escapes, and with them whatever looks like one in the value. */
static void add_with_unescaped(struct known_values *known, struct span text, int layers,
                               struct mark mark) {
    AUTO_BYTES struct bytes inner = {.limit = text.len + 1};
    add_spelling(known, text, false, mark);
    /* A backslash at its end can form an escape with the quote that follows it. */
    struct span shorter = text;
    while (shorter.len > KNOWN_DISTINCTIVE && shorter.data[shorter.len - 1] == '\\')
        shorter.len--;
    if (shorter.len < text.len)
        add_spelling(known, shorter, false, mark);
    if (layers && layers_unescape(text, &inner))
        add_with_unescaped(known, bytes_span(&inner), layers - 1, mark);
}

/* A form sends each line break as CRLF, and an old page's form sends Latin-1. */
static void add_as_in_forms(struct known_values *known, struct span value, bool as_latin1,
                            struct mark mark) {
    AUTO_BYTES struct bytes out = {.limit = 12 * value.len};
    struct error full;
    for (size_t at = 0, len; at < value.len; at += len) {
        uint32_t code = 0;
        len = text_utf8_next(span_from(value, at), &code) ?: 1;
        if (code == '\n' && (!at || value.data[at - 1] != '\r'))
            bytes_add(&out, SPAN("\r\n"), &full);
        else if (as_latin1 && len > 1 && code <= 0xff)
            bytes_append(&out, &(char){(char)code}, 1, &full);
        else if (as_latin1 && len > 1)
            bytes_format(&out, &full, "&#%u;", code);
        else
            bytes_append(&out, value.data + at, len, &full);
    }
    if (out.len != value.len || memcmp(out.data, value.data, value.len) != 0)
        add_with_unescaped(known, bytes_span(&out), LAYERS_MAX_ESCAPES, mark);
}

static void add_in_hex(struct known_values *known, struct span value, struct mark mark) {
    char hex[2 * LONGEST_IN_HEX + 1];
    sodium_bin2hex(hex, sizeof hex, (const uint8_t *)value.data, MIN(value.len, LONGEST_IN_HEX));
    add_spelling(known, span_of(hex), false, mark);
    for (char *at = hex; *at; at++)
        *at = (char)toupper(*at);
    add_spelling(known, span_of(hex), false, mark);
}

static struct mark mark_for(const struct known_values *known, const char *kind, const char *name) {
    struct mark mark = {.is_known = true};
    size_t len = (size_t)snprintf(mark.label, sizeof mark.label, name ? "%s" : "%s%zu", kind,
                                  json_object_size(known->hashes));
    for (; name && *name && len + 1 < sizeof mark.label; name++)
        if (isalnum((unsigned char)*name))
            mark.label[len++] = *name;
    return mark;
}

void known_values_add(struct known_values *known, struct span value, const char *kind,
                      const char *name, bool keeps_length) {
    struct digest hash = crypto_digest(value);
    if (value.len < KNOWN_SHORTEST || json_object_get(known->hashes, hash.hex))
        return;
    json_object_set_new(known->hashes, hash.hex, json_true());
    struct mark mark = mark_for(known, kind, name);
    mark.keeps_length = keeps_length;
    add_with_unescaped(known, value, LAYERS_MAX_ESCAPES, mark);
    add_as_in_forms(known, value, false, mark);
    add_as_in_forms(known, value, true, mark);
    if (value.len >= KNOWN_DISTINCTIVE) {
        add_in_hex(known, value, mark);
        return;
    }
    AUTO_FREE char *base64 = crypto_base64(value.data, value.len); /* too short to be decoded */
    add_spelling(known, (struct span){base64, strcspn(base64, "=")}, true, mark);
}

static int by_text(const void *a, const void *b) {
    const struct spelling *first = a, *second = b;
    return memcmp(first->text, second->text, MIN(first->len, second->len))
               ?: (first->len > second->len) - (first->len < second->len);
}

static size_t common_length(const struct spelling *spelling, struct span text) {
    size_t len = 0, limit = MIN(spelling->len, text.len);
    while (len < limit && (uint8_t)spelling->text[len] == fold(text.data[len]))
        len++;
    return len;
}

void known_values_finish(struct known_values *known) {
    if (known->count)
        qsort(known->spellings, known->count, sizeof *known->spellings, by_text);
    for (size_t i = 1; i < known->count; i++) {
        struct spelling *spelling = &known->spellings[i];
        size_t prefix = i - 1;
        size_t common =
            common_length(&known->spellings[prefix], (struct span){spelling->text, spelling->len});
        while (prefix != NONE && known->spellings[prefix].len > common)
            prefix = known->spellings[prefix].prefix;
        spelling->prefix = prefix;
    }
}

/* How many spellings sort before the text or start it. */
static size_t count_before(const struct known_values *known, struct span text) {
    size_t low = 0, high = known->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct spelling *spelling = &known->spellings[middle];
        size_t common = common_length(spelling, text);
        bool is_before =
            common == spelling->len ||
            (common < text.len && (uint8_t)spelling->text[common] < fold(text.data[common]));
        if (is_before)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_whole_value(struct span text, size_t start, size_t end) {
    bool opens = !start || (text.data[start - 1] && strchr("\"'`=:,[(>\n", text.data[start - 1]));
    bool closes = end == text.len || (text.data[end] && strchr("\"'`=&,;])}<\r\n", text.data[end]));
    return opens && closes;
}

/* Nothing that this returns depends on the text beyond that start. Otherwise an agent could
 * lengthen a guess byte by byte, and read from its archive how far it was right. */
static size_t match_start(const struct known_values *known, struct span rest,
                          const struct spelling **out) {
    struct span start = {rest.data, KNOWN_TELLING_START};
    size_t next = rest.len < start.len ? known->count : count_before(known, start);
    if (next == known->count || common_length(&known->spellings[next], start) < start.len)
        return 0;
    *out = &known->spellings[next];
    return MIN((*out)->len, rest.len);
}

/* The length of the longest value that starts at `at`, else 0. */
static size_t match_at(const struct known_values *known, struct span text, size_t at,
                       bool with_short, const struct spelling **out) {
    struct span rest = span_from(text, at);
    size_t next = count_before(known, rest);
    size_t common = next ? common_length(&known->spellings[next - 1], rest) : 0;
    for (size_t i = next ? next - 1 : NONE; i != NONE; i = known->spellings[i].prefix) {
        *out = &known->spellings[i];
        size_t len = (*out)->len;
        if (len <= common &&
            (!(*out)->is_short || (with_short && is_whole_value(text, at, at + len))))
            return len;
    }
    return match_start(known, rest, out);
}

void known_values_find(const struct known_values *known, struct span text, bool with_short,
                       struct marked_ranges *out) {
    for (size_t at = 0; at + KNOWN_SHORTEST <= text.len; at++) {
        uint32_t bit = filter_bit(text.data + at);
        if (!(known->filter[bit >> 3] >> (bit & 7) & 1))
            continue;
        const struct spelling *spelling = NULL;
        size_t len = match_at(known, text, at, with_short, &spelling);
        if (!len)
            continue;
        marks_add(out, at, at + len, spelling->mark);
        at += len - 1;
    }
}

bool known_values_are_none(const struct known_values *known) {
    return !known->count;
}

struct known_values *known_values_new(void) {
    struct known_values *known = memory_new(sizeof *known);
    known->hashes = json_object();
    return known;
}

void known_values_free(struct known_values *known) {
    for (size_t i = 0; i < known->count; i++)
        free(known->spellings[i].text);
    free(known->spellings);
    json_decref(known->hashes);
    free(known);
}
