#include "recorder/evidence/zip_directory.h"

#include "base/bytes.h"
#include "base/memory.h"

#include <string.h>

/* The sizes of the fixed parts of records. The offsets below are those of PKWARE's APPNOTE, 4.3. */
enum { LOCAL = 30, LISTED = 46, END = 22, LOCATOR = 20, END_64 = 56 };
enum { FIELD_ZIP64 = 0x0001, FIELD_OTHER_NAME = 0x7075 };

struct record {
    char bytes[LISTED + 2 * UINT16_MAX];
    struct span name, extra;
};

/* Little-endian; 0 past the end. */
static uint64_t number_at(struct span text, size_t offset, size_t width) {
    uint64_t value = 0;
    for (size_t i = width; offset + width <= text.len && i > 0; i--)
        value = value << 8 | (unsigned char)text.data[offset + i - 1];
    return value;
}

/* Absent unless all of it is there. */
static struct span read_at(int fd, uint64_t offset, size_t len, char *out) {
    bool whole = offset <= INT64_MAX && pread(fd, out, len, (off_t)offset) == (ssize_t)len;
    return whole ? (struct span){out, len} : (struct span){0};
}

/* Returns the fixed part, which has the lengths of the name and the extra fields at `lengths`. */
static struct span read_record(int fd, uint64_t offset, size_t fixed, size_t lengths,
                               struct record *out) {
    struct span head = read_at(fd, offset, fixed, out->bytes);
    out->name = (struct span){out->bytes + fixed, number_at(head, lengths, 2)};
    out->extra = (struct span){out->name.data + out->name.len, number_at(head, lengths + 2, 2)};
    bool whole =
        read_at(fd, offset + fixed, out->name.len + out->extra.len, out->bytes + fixed).data;
    return whole ? head : (struct span){0};
}

/* If a field is repeated, tools differ on which they take. So a second one clears *single. */
static struct span find_field(struct span extra, uint64_t id, bool *single) {
    struct span found = {0};
    for (size_t len; (len = 4 + number_at(extra, 2, 2)) <= extra.len;
         extra = span_from(extra, len)) {
        if (number_at(extra, 0, 2) != id)
            continue;
        *single &= !found.data;
        found = (struct span){extra.data + 4, len - 4};
    }
    return found;
}

static bool same(struct span a, struct span b) {
    return a.len == b.len && (!a.len || memcmp(a.data, b.data, a.len) == 0);
}

/* Compares the method. It also compares the checksum and both sizes, unless a record leaves those
 * to a data descriptor or a ZIP64 field. */
static bool same_content(struct span listed, struct span local) {
    for (size_t at = 14; at < 26; at += 4) {
        uint64_t here = number_at(local, at, 4), there = number_at(listed, at + 2, 4);
        if (here != there && here && here != UINT32_MAX && there != UINT32_MAX)
            return false;
    }
    return number_at(local, 8, 2) == number_at(listed, 10, 2);
}

static bool entry_agrees(int fd, struct span head, const struct record *listed,
                         struct record *local) {
    bool single = true;
    uint64_t offset = number_at(head, 42, 4);
    if (offset == UINT32_MAX) { /* it follows whichever of the two sizes did not fit either */
        size_t before =
            (number_at(head, 20, 4) == UINT32_MAX) + (number_at(head, 24, 4) == UINT32_MAX);
        offset = number_at(find_field(listed->extra, FIELD_ZIP64, &single), 8 * before, 8);
    }
    struct span local_head = read_record(fd, offset, LOCAL, 26, local);
    if (!span_starts(local_head, "PK\3\4") || !same_content(head, local_head) ||
        !same(listed->name, local->name))
        return false;
    struct span listed_alias = find_field(listed->extra, FIELD_OTHER_NAME, &single);
    struct span local_alias = find_field(local->extra, FIELD_OTHER_NAME, &single);
    return single && same(listed_alias, local_alias);
}

/* The directory must end where the closing records begin: tools differ on where one is that does
 * not. */
static bool find_directory(int fd, char *scratch, uint64_t *from, uint64_t *to) {
    off_t size = lseek(fd, 0, SEEK_END);
    if (size < END)
        return false;
    size_t len = size < END + UINT16_MAX ? (size_t)size : END + UINT16_MAX, at = len - END;
    struct span tail = read_at(fd, (uint64_t)size - len, len, scratch);
    if (!tail.data)
        return false;
    while (at && !span_starts(span_from(tail, at), "PK\5\6"))
        at--;
    uint64_t length = number_at(tail, at + 12, 4);
    *from = number_at(tail, at + 16, 4);
    *to = (uint64_t)size - len + at;
    struct span locator = read_at(fd, *to - LOCATOR, LOCATOR, scratch);
    if (!span_starts(locator, "PK\6\7"))
        return *from + length == *to;
    uint64_t short_from = *from, closing = *to - LOCATOR - END_64;
    *to = number_at(locator, 8, 8);
    struct span end = read_at(fd, *to, END_64, scratch);
    *from = number_at(end, 48, 8);
    if (*to != closing || !span_starts(end, "PK\6\6") || *from + number_at(end, 40, 8) != *to)
        return false;
    return short_from == UINT32_MAX || short_from == *from;
}

bool zip_directory_agrees(int fd, int64_t entries, struct error *err) {
    AUTO_FREE struct record *listed = memory_new(sizeof *listed),
                            *local = memory_new(sizeof *local);
    uint64_t at = 0, end = 0;
    bool ok = find_directory(fd, listed->bytes, &at, &end);
    for (; ok && entries > 0; entries--) {
        struct span head = read_record(fd, at, LISTED, 28, listed);
        ok = span_starts(head, "PK\1\2") && entry_agrees(fd, head, listed, local);
        at += LISTED + listed->name.len + listed->extra.len + number_at(head, 32, 2);
    }
    return (ok && at == end) || error_set(err, ERR_INVALID,
                                          "was changed: it lists other files than the ZIP holds, "
                                          "so tools would differ on them; copy or export it again");
}
