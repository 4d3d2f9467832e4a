/* A mark stands in the place of a masked value, as in __MASKED_cookie3__. It has only characters
 * that no URL, JSON, HTML or cookie has to escape, so a page still works with marks in it. One
 * value always gets the same label, which lets a re-run tell marks apart. */
#pragma once
#include "base/bytes.h"

#define MARK_START "__MASKED"
#define MARK_PLAIN MARK_START "__"

struct mark {
    char label[28];    /* letters and digits, or "" */
    bool keeps_length; /* it is padded to the length of what it covers, if that is longer */
    bool is_quoted;    /* it stands for a number in JSON */
    bool is_known;     /* its value is masked everywhere, so it wins over a mark that overlaps it */
};

struct marked_range {
    size_t start, end;
    struct mark mark;
};

struct marked_ranges { /* starts zeroed */
    struct marked_range *items;
    size_t count;
};

void marks_add(struct marked_ranges *ranges, size_t start, size_t end, struct mark mark);
/* Adds the range of `part`, which lies inside `whole`. */
void marks_add_span(struct marked_ranges *ranges, struct span whole, struct span part,
                    struct mark mark);
void marks_merge(struct marked_ranges *ranges); /* sorts them, and joins those that overlap */
void marks_clear(struct marked_ranges *ranges);
#define AUTO_RANGES __attribute__((cleanup(marks_clear)))

/* Appends `text` with a mark for each of the merged `ranges`. Binary formats store lengths, so with
 * `is_binary` the result is exactly as long as the text. */
bool marks_apply(struct span text, const struct marked_ranges *ranges, bool is_binary,
                 struct bytes *out, struct error *err);

size_t mark_length(struct span text); /* of the mark at its start, else 0 */
/* Appends `text` with each mark in words, as [masked] or [secret NAME]. */
bool marks_add_readable(struct bytes *out, struct span text, struct error *err);
