#include "cdp/scan.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>

#define ONES UINT64_C(0x0101010101010101)

static const char *skip_space(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

/* Whether eight bytes hold a quote, a backslash, a control character or anything outside ASCII. */
static bool has_special_byte(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    uint64_t hits =
        word | (word - ONES * 0x20) | ((word ^ ONES * '"') - ONES) | ((word ^ ONES * '\\') - ONES);
    return (hits & ONES * 0x80) != 0;
}

/* The code unit of a \uXXXX escape at `at`, else -1. */
static int escaped_unit(const char *at, const char *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    int unit = 0;
    for (int i = 2; i < 6; i++) {
        int digit = text_hex_digit(at[i]);
        if (digit < 0)
            return -1;
        unit = unit * 16 + digit;
    }
    return unit;
}

/* The length of the run of bytes outside ASCII at `at`, or 0 if it is not valid UTF-8. One check of
 * the whole run is much faster than one for each character. */
static size_t non_ascii_length(const char *at, const char *end) {
    struct span run = {at, 0};
    while (at + run.len < end && (unsigned char)at[run.len] >= 0x80)
        run.len++;
    return text_is_utf8(run) ? run.len : 0;
}

/* Each skip_* returns the place after its token, or NULL if the syntax is wrong. */
static const char *skip_string(const char *at, const char *end) {
    if (at == end || *at++ != '"')
        return NULL;
    for (;;) {
        while (end - at >= 8 && !has_special_byte(at))
            at += 8;
        if (at == end || (unsigned char)*at < 0x20)
            return NULL;
        if (*at == '"')
            return at + 1;
        size_t step = 1;
        if (*at == '\\' && end - at > 1 && at[1] && strchr("\"\\/bfnrt", at[1]))
            step = 2;
        else if (*at == '\\')
            step = escaped_unit(at, end) < 0 ? 0 : 6;
        else if ((unsigned char)*at >= 0x80)
            step = non_ascii_length(at, end);
        if (!step)
            return NULL;
        at += step;
    }
}

static const char *skip_digits(const char *at, const char *end) {
    const char *from = at;
    while (at < end && isdigit((unsigned char)*at))
        at++;
    return at == from ? NULL : at;
}

static const char *skip_number(const char *at, const char *end) {
    at += *at == '-';
    at = at < end && *at == '0' ? at + 1 : skip_digits(at, end);
    if (at && at < end && *at == '.')
        at = skip_digits(at + 1, end);
    if (at && at < end && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (end - at > 1 && (at[1] == '+' || at[1] == '-')), end);
    return at;
}

static const char *skip_scalar(const char *at, const char *end) {
    static const char *const words[] = {"true", "false", "null"};
    if (*at == '"')
        return skip_string(at, end);
    for (size_t i = 0; i < COUNT(words); i++)
        if (*at == words[i][0] && span_starts((struct span){at, (size_t)(end - at)}, words[i]))
            return at + strlen(words[i]);
    return skip_number(at, end);
}

/* Steps over a key and its colon. */
static const char *skip_key(const char *at, const char *end, struct span *key) {
    const char *from = skip_space(at, end);
    at = skip_string(from, end);
    if (!at)
        return NULL;
    *key = (struct span){from, (size_t)(at - from)};
    at = skip_space(at, end);
    return at < end && *at == ':' ? at + 1 : NULL;
}

static const char *skip_value(const char *at, const char *end, size_t max_depth) {
    char closers[CDP_MAX_DEPTH];
    size_t depth = 0;
    struct span key;
    while (at && (at = skip_space(at, end)) < end) {
        if (*at == '{' || *at == '[') {
            if (depth == max_depth)
                return NULL;
            closers[depth++] = *at == '{' ? '}' : ']';
            at = skip_space(at + 1, end);
            if (at == end || *at != closers[depth - 1]) {
                at = closers[depth - 1] == '}' ? skip_key(at, end, &key) : at;
                continue;
            }
        } else if (!(at = skip_scalar(at, end))) {
            return NULL;
        }
        for (; depth && (at = skip_space(at, end)) < end && *at == closers[depth - 1]; depth--)
            at++;
        if (!depth)
            return at;
        if (at == end || *at++ != ',')
            return NULL;
        at = closers[depth - 1] == '}' ? skip_key(at, end, &key) : at;
    }
    return NULL;
}

struct cdp_walk cdp_walk_begin(struct span container) {
    struct cdp_walk walk = {.max_depth = CDP_MAX_DEPTH, .bad = true};
    if (!container.data)
        return walk;
    const char *end = container.data + container.len, *at = skip_space(container.data, end);
    if (at < end && (*at == '{' || *at == '[')) {
        walk.closer = *at == '{' ? '}' : ']';
        walk.rest = (struct span){at + 1, (size_t)(end - at - 1)};
        walk.bad = false;
    }
    return walk;
}

bool cdp_walk_next(struct cdp_walk *walk) {
    if (walk->done || walk->bad)
        return false;
    const char *end = walk->rest.data + walk->rest.len, *at = skip_space(walk->rest.data, end);
    if (at < end && *at == walk->closer) {
        walk->done = true;
        walk->bad = skip_space(at + 1, end) != end;
        return false;
    }
    if (walk->started)
        at = at < end && *at == ',' ? at + 1 : NULL;
    walk->started = true;
    if (at && walk->closer == '}')
        at = skip_key(at, end, &walk->key);
    const char *from = at ? skip_space(at, end) : NULL;
    at = skip_value(from, end, walk->max_depth);
    walk->bad = !at;
    if (at) {
        walk->value = (struct span){from, (size_t)(at - from)};
        walk->rest = (struct span){at, (size_t)(end - at)};
    }
    return !walk->bad;
}

struct span cdp_find(struct span object, const char *path) {
    for (struct span rest = span_of(path); rest.data && object.data;) {
        char key[64];
        span_copy(span_cut(&rest, '.'), key, sizeof key);
        struct cdp_walk walk = cdp_walk_begin(object);
        object = (struct span){0};
        while (!object.data && cdp_walk_next(&walk))
            if (cdp_string_equals(walk.key, key))
                object = walk.value;
    }
    return object;
}

struct span cdp_find_last(struct span object, const char *key) {
    struct span found = {0};
    for (struct cdp_walk walk = cdp_walk_begin(object); cdp_walk_next(&walk);)
        if (cdp_string_equals(walk.key, key))
            found = walk.value;
    return found;
}

/* Decodes the \u escape at *at, joining a surrogate pair, and steps over it. -1 if it is alone. */
static int take_escaped(const char **at, const char *end) {
    int unit = escaped_unit(*at, end), low = unit < 0 ? -1 : escaped_unit(*at + 6, end);
    *at += unit < 0 ? 1 : 6;
    if ((unit & 0xfc00) == 0xd800 && (low & 0xfc00) == 0xdc00) {
        *at += 6;
        return 0x10000 + ((unit & 0x3ff) << 10) + (low & 0x3ff);
    }
    return (unit & 0xf800) == 0xd800 ? -1 : unit;
}

bool cdp_string(struct span value, char *out, size_t size) {
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    out[0] = '\0';
    if (value.len < 2 || value.data[0] != '"')
        return false;
    size_t len = 0;
    for (const char *at = value.data + 1, *end = value.data + value.len - 1; at < end;) {
        char piece[4] = {*at};
        size_t n = 1;
        if (*at != '\\') {
            at++;
        } else if (at[1] == 'u') {
            int code = take_escaped(&at, end);
            n = text_utf8_put(code < 0 ? 0xfffd : (uint32_t)code, piece);
        } else {
            const char *letter = strchr(letters, at[1]);
            piece[0] = *(letter ? &meanings[letter - letters] : &at[1]);
            at += 2;
        }
        if (!piece[0] || len + n >= size) {
            out[0] = '\0';
            return false;
        }
        memcpy(out + len, piece, n);
        len += n;
    }
    out[len] = '\0';
    return true;
}

bool cdp_string_equals(struct span value, const char *text) {
    char plain[128];
    return cdp_string(value, plain, sizeof plain) && strcmp(plain, text) == 0;
}

bool cdp_number(struct span value, double *out) {
    char text[40], *end = NULL;
    if (!value.len || !span_copy(value, text, sizeof text))
        return false;
    *out = strtod(text, &end);
    return *end == '\0';
}

json_t *cdp_parse(struct span value, struct error *err) {
    if (!value.data)
        return json_object();
    AUTO_FREE char *copy = memcpy(memory_new(value.len + 1), value.data, value.len);
    const char *end = copy + value.len;
    for (const char *at = copy; at < end && (at = memchr(at, '\\', (size_t)(end - at)));) {
        char *escape = copy + (at - copy);
        if (escaped_unit(at, end) < 0)
            at += 2;
        else if (take_escaped(&at, end) < 0)
            memcpy(escape, (char[]){'\\', 'u', 'f', 'f', 'f', 'd'}, 6);
    }
    json_error_t problem;
    json_t *parsed = json_loadb(
        copy, value.len, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
    if (!parsed)
        error_set(err, ERR_INVALID,
                  json_error_code(&problem) == json_error_duplicate_key
                      ? "a key is repeated; send each key once"
                      : "a key or a number is out of range");
    return parsed;
}
