#include "base/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <endian.h>
#include <unistr.h>

size_t text_utf8_next(struct span text, uint32_t *code) {
    if (!text.len)
        return 0;
    ucs4_t value = (unsigned char)text.data[0];
    int len = value < 0x80 ? 1 : u8_mbtoucr(&value, (const uint8_t *)text.data, text.len);
    if (len <= 0)
        return 0;
    if (code)
        *code = value;
    return (size_t)len;
}

bool text_is_utf8(struct span text) {
    return u8_check((const uint8_t *)text.data, text.len) == NULL;
}

size_t text_utf8_put(uint32_t code, char out[4]) {
    int len = u8_uctomb((uint8_t *)out, code, 4);
    return len > 0 ? (size_t)len : 0;
}

int text_hex_digit(char c) {
    if (c >= '0' && c <= '9')
        return c - '0';
    int lower = c | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

void text_copy(char *out, size_t size, const char *text) {
    size_t len = text ? strnlen(text, size - 1) : 0;
    if (len)
        memmove(out, text, len);
    out[len] = '\0';
}

void text_lower(char *text) {
    for (; *text; text++)
        *text = (char)tolower((unsigned char)*text);
}

bool text_starts(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix) {
    size_t len = strlen(text), tail = strlen(suffix);
    return len >= tail && strcmp(text + len - tail, suffix) == 0;
}

bool text_listed(const char *text, const char *const *list) {
    for (; *list; list++)
        if (text_equals(text, *list))
            return true;
    return false;
}

bool text_list_has(const struct text_list *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (text_equals(list->items[i], text))
            return true;
    return false;
}

bool text_list_has_nocase(const struct text_list *list, struct span text) {
    for (size_t i = 0; i < list->count; i++)
        if (span_equals_nocase(text, list->items[i]))
            return true;
    return false;
}

bool text_to_number(struct span text, int64_t min, int64_t max, int64_t *out) {
    if (!text.len || text.len > 18)
        return false;
    int64_t value = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (!isdigit((unsigned char)text.data[i]))
            return false;
        value = value * 10 + (text.data[i] - '0');
    }
    if (value < min || value > max)
        return false;
    *out = value;
    return true;
}

bool text_is_name(const char *text) {
    if (!text || !isalnum((unsigned char)text[0]) || strlen(text) >= TEXT_NAME_SIZE)
        return false;
    for (; *text; text++)
        if (!isalnum((unsigned char)*text) && !strchr("._-", *text))
            return false;
    return true;
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static bool alike(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t text_distance(const char *a, const char *b) {
    size_t rows = strnlen(a, 64), columns = strnlen(b, 64);
    unsigned char cost[65][65] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i && j) {
                best = smaller(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = smaller(best, cost[i - 1][j - 1] + (size_t)!alike(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                best = smaller(best, cost[i - 2][j - 2] + (size_t)1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}

/* It does not use iconv, which loads a module that a confined program may not open. */
static bool decode_utf16(struct span raw, bool big_endian, struct bytes *out, struct error *err) {
    size_t count = raw.len / 2, len = 0;
    if (!count)
        return true;
    AUTO_FREE uint16_t *units = memcpy(memory_new(raw.len), raw.data, raw.len);
    for (size_t i = 0; i < count; i++)
        units[i] = big_endian ? be16toh(units[i]) : le16toh(units[i]);
    AUTO_FREE uint8_t *text = u16_check(units, count) ? NULL : u16_to_u8(units, count, NULL, &len);
    if (!text)
        return error_set(err, ERR_INVALID, "broken UTF-16 text; save the file as UTF-8");
    return bytes_append(out, text, len, err);
}

bool text_decode_file(struct span raw, struct bytes *out, struct error *err) {
    bool big_endian = span_starts(raw, "\xfe\xff");
    if (big_endian || span_starts(raw, "\xff\xfe"))
        return decode_utf16(span_from(raw, 2), big_endian, out, err);
    return bytes_add(out, span_starts(raw, "\xef\xbb\xbf") ? span_from(raw, 3) : raw, err);
}

/* Control characters, and those that hide or reorder text. The console's function `tame` lists the
 * same. */
static bool is_unseen(uint32_t code) {
    static const uint32_t ranges[][2] = {{0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},
                                         {0x200b, 0x200b}, {0x200e, 0x200f}, {0x2028, 0x202e},
                                         {0x2060, 0x2060}, {0x2066, 0x2069}, {0xfeff, 0xfeff}};
    for (size_t i = 0; i < COUNT(ranges) && code >= ranges[i][0]; i++)
        if (code <= ranges[i][1])
            return true;
    return false;
}

void text_print(FILE *to, const char *text) {
    text_print_lines(to, text, "\\n");
}

void text_print_lines(FILE *to, const char *text, const char *line_break) {
    for (struct span rest = span_of(text); rest.len;) {
        uint32_t code = 0;
        rest = span_from(rest, span_starts(rest, "\r\n"));
        size_t len = text_utf8_next(rest, &code);
        if (!len)
            fprintf(to, "\\x%02x", (unsigned char)rest.data[0]);
        else if (code == '\n')
            fputs(line_break, to);
        else if (code == '\t')
            fputs(strchr(line_break, '\n') ? "\t" : "\\t", to);
        else if (is_unseen(code))
            fprintf(to, "\\u%04x", code);
        else
            fwrite(rest.data, 1, len, to);
        rest = span_from(rest, len ? len : 1);
    }
}

bool text_add_shown(struct bytes *out, struct span text, struct error *err) {
    while (text.len) {
        uint32_t code = 0xfffd;
        char encoded[4];
        text = span_from(text, span_starts(text, "\r\n"));
        text = span_from(text, text_utf8_next(text, &code) ?: 1);
        bool spelled_out = is_unseen(code) && code != '\n' && code != '\t';
        bool added = spelled_out ? bytes_format(out, err, "[U+%04X]", code)
                                 : bytes_append(out, encoded, text_utf8_put(code, encoded), err);
        if (!added)
            return false;
    }
    return true;
}

bool text_add_html(struct bytes *out, struct span text, struct error *err) {
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.data[i];
        bool special = (c < ' ' && c != '\n') || strchr("<>&\"'", c);
        if (!(special ? bytes_format(out, err, "&#%d;", c) : bytes_append(out, &c, 1, err)))
            return false;
    }
    return true;
}

void text_file_name(const char *name, char *out, size_t size) {
    for (const char *at = name; *at; at++)
        name = *at == '/' || *at == '\\' ? at + 1 : name;
    struct span rest = span_of(name[strspn(name, ".")] ? name : "file");
    size_t len = 0;
    for (size_t step; (step = text_utf8_next(rest, NULL)) && len + step < size; len += step) {
        memcpy(out + len, rest.data, step);
        if ((unsigned char)out[len] < ' ')
            out[len] = '_';
        rest = span_from(rest, step);
    }
    out[len] = '\0';
}

bool text_has_word(const char *words, const char *word) {
    size_t len = strlen(word);
    for (const char *at = words; len && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && strcspn(at, " ") == len)
            return true;
    return false;
}
