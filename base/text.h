/* Text that comes from pages and people. */
#pragma once
#include "base/bytes.h"

#include <stdint.h>
#include <stdio.h>

/* Borrowed texts. `items` is NULL if the list was left out, which is not the same as empty. */
struct text_list {
    const char *const *items;
    size_t count;
};

struct text_pair {
    const char *name, *value;
};

struct text_map {
    const struct text_pair *items;
    size_t count;
};

bool text_list_has(const struct text_list *list, const char *text);
bool text_list_has_nocase(const struct text_list *list, struct span text);

/* Length of the valid UTF-8 character that starts `text`, else 0. `code` may be NULL. */
size_t text_utf8_next(struct span text, uint32_t *code);
bool text_is_utf8(struct span text);
size_t text_utf8_put(uint32_t code, char out[4]); /* gives the length; 0 for a surrogate */
int text_hex_digit(char c);                       /* -1 for anything else */

void text_copy(char *out, size_t size, const char *text); /* cuts it off to fit */
#define TEXT_SET(array, text) text_copy(array, sizeof(array), text)
void text_lower(char *text);
static inline bool text_equals(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
bool text_listed(const char *text, const char *const *list); /* the list ends with NULL */
bool text_has_word(const char *words, const char *word);     /* spaces separate the words */

/* Decimal digits alone, within the range. */
bool text_to_number(struct span text, int64_t min, int64_t max, int64_t *out);
/* 1 to 64 of A-Z a-z 0-9 . _ - that start with a letter or digit: safe in paths and URLs. */
bool text_is_name(const char *text);
#define TEXT_NAME_SIZE 65
#define TEXT_NAME_RULE "1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit"

/* The last part of a file's name from a page or a client, as one safe name in a folder. */
void text_file_name(const char *name, char *out, size_t size);

/* Edit distance, ignoring case; a swap of neighbours counts once. Reads 64 bytes of each. */
size_t text_distance(const char *a, const char *b);

/* Appends a text file's content as UTF-8: drops a byte order mark, and converts UTF-16. */
bool text_decode_file(struct span raw, struct bytes *out, struct error *err);

/* Writes with control characters escaped, so that text cannot steer a terminal or add a line. */
void text_print(FILE *to, const char *text);
/* The same, but writes `line_break` for each line break. */
void text_print_lines(FILE *to, const char *text, const char *line_break);
/* Appends for a reader. Line breaks and tabs stay; other control characters, and those that hide or
 * reorder text, are spelled out, as [U+202E]. */
bool text_add_shown(struct bytes *out, struct span text, struct error *err);
/* Appends as text for HTML, in an element or a quoted attribute. */
bool text_add_html(struct bytes *out, struct span text, struct error *err);
