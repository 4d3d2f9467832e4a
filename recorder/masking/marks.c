#include "recorder/masking/marks.h"

#include "base/memory.h"

#include <ctype.h>
#include <sys/param.h>

void marks_add(struct marked_ranges *ranges, size_t start, size_t end, struct mark mark) {
    *MEMORY_PUSH(ranges->items, ranges->count) = (struct marked_range){start, end, mark};
}

void marks_add_span(struct marked_ranges *ranges, struct span whole, struct span part,
                    struct mark mark) {
    size_t start = (size_t)(part.data - whole.data);
    marks_add(ranges, start, start + part.len, mark);
}

static int by_start(const void *a, const void *b) {
    const struct marked_range *first = a, *second = b;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return (first->end < second->end) - (first->end > second->end);
}

void marks_merge(struct marked_ranges *ranges) {
    if (!ranges->count)
        return;
    qsort(ranges->items, ranges->count, sizeof *ranges->items, by_start);
    struct marked_range *last = ranges->items;
    for (const struct marked_range *next = last + 1; next < ranges->items + ranges->count; next++) {
        if (next->start >= last->end) {
            *++last = *next;
            continue;
        }
        bool is_quoted = last->mark.is_quoted || next->mark.is_quoted;
        /* Where only one of two rules says that a value is a password, that rule counts. */
        if (!last->mark.is_known && (next->mark.is_known || !next->mark.label[0]))
            last->mark = next->mark;
        last->mark.is_quoted = is_quoted;
        last->end = MAX(last->end, next->end);
    }
    ranges->count = (size_t)(last - ranges->items) + 1;
}

void marks_clear(struct marked_ranges *ranges) {
    free(ranges->items);
    *ranges = (struct marked_ranges){0};
}

static bool add_repeated(struct bytes *out, char c, size_t count, struct error *err) {
    while (count--)
        if (!bytes_append(out, &c, 1, err))
            return false;
    return true;
}

static bool add_mark(const struct marked_range *range, bool is_binary, struct bytes *out,
                     struct error *err) {
    const struct mark *mark = &range->mark;
    const char *quote = mark->is_quoted && !is_binary ? "\"" : "";
    const char *separator = mark->label[0] ? "_" : "";
    size_t covered = range->end - range->start;
    size_t shortest = strlen(MARK_PLAIN) + strlen(separator) + strlen(mark->label);
    if (is_binary && covered < shortest)
        return add_repeated(out, '*', covered, err);
    size_t padding =
        (is_binary || mark->keeps_length) && covered > shortest ? covered - shortest : 0;
    return bytes_format(out, err, "%s" MARK_START "%s%s", quote, separator, mark->label) &&
           add_repeated(out, 'x', padding, err) && bytes_format(out, err, "__%s", quote);
}

bool marks_apply(struct span text, const struct marked_ranges *ranges, bool is_binary,
                 struct bytes *out, struct error *err) {
    size_t written = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        const struct marked_range *range = &ranges->items[i];
        if (!bytes_append(out, text.data + written, range->start - written, err) ||
            !add_mark(range, is_binary, out, err))
            return false;
        written = range->end;
    }
    return bytes_add(out, text.len ? span_from(text, written) : SPAN(""), err);
}

size_t mark_length(struct span text) {
    if (!span_starts(text, MARK_START))
        return 0;
    size_t len = strlen(MARK_START);
    if (len + 1 < text.len && text.data[len] == '_' && text.data[len + 1] != '_')
        len++;
    while (len < text.len && isalnum((unsigned char)text.data[len]))
        len++;
    return span_starts(span_from(text, len), "__") ? len + 2 : 0;
}

static bool add_in_words(struct bytes *out, struct span mark, struct error *err) {
    static const char *const kinds[][2] = {{MARK_START "_secret", "secret"},
                                           {MARK_START "_card", "card ending"}};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        size_t skipped = strlen(kinds[i][0]);
        if (span_starts(mark, kinds[i][0]))
            return bytes_format(out, err, "[%s %.*s]", kinds[i][1], (int)(mark.len - skipped - 2),
                                mark.data + skipped);
    }
    return bytes_add(out, SPAN("[masked]"), err);
}

bool marks_add_readable(struct bytes *out, struct span text, struct error *err) {
    size_t written = 0;
    for (size_t at = 0; at < text.len; at++) {
        size_t len = text.data[at] == '_' ? mark_length(span_from(text, at)) : 0;
        if (!len)
            continue;
        if (!bytes_append(out, text.data + written, at - written, err) ||
            !add_in_words(out, (struct span){text.data + at, len}, err))
            return false;
        written = at + len;
        at = written - 1;
    }
    return bytes_add(out, text.len ? span_from(text, written) : SPAN(""), err);
}
