#include "recorder/rerun/comparison.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "recorder/masking/tokens.h"

#include <ctype.h>
#include <sys/param.h>

#define CLOCK_RANGE_MS (8 * 86400000LL) /* a session lasts a week at most */
#define ANCHOR_LIMIT 12
#define FIELD_START_LIMIT 40
#define BOUNDARY "----WebKitFormBoundary"
#define BOUNDARY_RANDOM 16

static size_t run_length(struct span text, int (*is_wanted)(int), const char *also) {
    size_t len = 0;
    while (len < text.len && (is_wanted((unsigned char)text.data[len]) ||
                              (text.data[len] && strchr(also, text.data[len]))))
        len++;
    return len;
}

static bool is_near_clock(const struct comparison *comparison, int64_t ms) {
    return llabs(ms - comparison->clock_ms) < CLOCK_RANGE_MS;
}

/* Each of these gives the length of such a value at the start of `text`, else 0. */

static size_t epoch_length(const struct comparison *comparison, struct span text) {
    size_t len = run_length(text, isdigit, "");
    int64_t seconds = 0;
    if ((len != 10 && len != 13 && len != 16) ||
        !text_to_number((struct span){text.data, 10}, 0, INT64_MAX, &seconds))
        return 0;
    return is_near_clock(comparison, seconds * 1000) ? run_length(text, isdigit, ".") : 0;
}

/* A time that a person chose has no fraction of a second. */
static size_t date_length(const struct comparison *comparison, struct span text) {
    char date[sizeof "2000-01-01"];
    size_t len = run_length(text, isdigit, "-T:.Z%A");
    if (len < strlen("2000-01-01T00:00:00.000") || text.data[10] != 'T' ||
        !memchr(text.data, '.', len))
        return 0;
    span_copy((struct span){text.data, 10}, date, sizeof date);
    return is_near_clock(comparison, clock_parse(date)) ? len : 0;
}

static size_t fraction_length(const struct comparison *comparison, struct span text) {
    (void)comparison;
    size_t len = span_starts(text, "0.") ? 2 + run_length(span_from(text, 2), isdigit, "") : 0;
    return len >= 13 ? len : 0;
}

static size_t boundary_length(const struct comparison *comparison, struct span text) {
    (void)comparison;
    size_t len = strlen(BOUNDARY) + BOUNDARY_RANDOM;
    return span_starts(text, BOUNDARY) && text.len >= len ? len : 0;
}

static size_t cache_buster_length(const struct comparison *comparison, struct span text) {
    static const char *const names[] = {
        "_=",       "_t=",        "cb=",          "rnd=",        "rand=", "random=",
        "nocache=", "cachebust=", "cachebuster=", "cache_bust=", "bust="};
    (void)comparison;
    for (size_t i = 0; (text.data[0] == '?' || text.data[0] == '&') && i < COUNT(names); i++)
        if (span_starts(span_from(text, 1), names[i]))
            return 1 + strlen(names[i]) +
                   run_length(span_from(text, 1 + strlen(names[i])), isalnum, "._-");
    return 0;
}

struct cursor {
    struct span recorded, live;
    enum likeness likeness;
};

static bool advance(struct cursor *cursor, size_t recorded, size_t live) {
    cursor->recorded = span_from(cursor->recorded, recorded);
    cursor->live = span_from(cursor->live, live);
    return true;
}

static bool pass_changing_value(const struct comparison *comparison, struct cursor *cursor) {
    static size_t (*const kinds[])(const struct comparison *, struct span) = {
        epoch_length, date_length, fraction_length, boundary_length, cache_buster_length};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        size_t recorded = kinds[i](comparison, cursor->recorded);
        size_t live = recorded ? kinds[i](comparison, cursor->live) : 0;
        if (live)
            return advance(cursor, recorded, live);
    }
    return false;
}

static void add_pair(struct comparison *comparison, struct span recorded, struct span live) {
    if (comparison->pairs && live.len && run_length(live, isalnum, "_-") == live.len)
        json_object_setn_new(comparison->pairs, recorded.data, recorded.len,
                             json_stringn(live.data, live.len));
}

static bool are_equal(struct span a, struct span b) {
    return a.len == b.len && !memcmp(a.data, b.data, a.len);
}

static bool pass_uuid(struct comparison *comparison, struct cursor *cursor) {
    struct span recorded = {cursor->recorded.data, token_uuid_length(cursor->recorded)};
    struct span live = {cursor->live.data, token_uuid_length(cursor->live)};
    if (!recorded.len || !live.len)
        return false;
    if (!are_equal(recorded, live) && !variables_hold(comparison->variables, recorded, live)) {
        if (!variables_may_differ(comparison->variables, recorded, live))
            return false;
        add_pair(comparison, recorded, live);
        cursor->likeness = LIKE_BUT_FOR_IDS;
    }
    return advance(cursor, recorded.len, live.len);
}

/* How much of `live` a mark covers: up to where the text that follows the mark begins. */
static size_t covered_length(struct span after_mark, struct span live) {
    size_t anchor = 0;
    while (anchor < MIN(after_mark.len, ANCHOR_LIMIT) &&
           !mark_length(span_from(after_mark, anchor)) &&
           !(anchor && isalnum((unsigned char)after_mark.data[anchor]) &&
             !isalpha((unsigned char)after_mark.data[anchor])))
        anchor++;
    if (!after_mark.len)
        return live.len;
    for (; anchor; anchor /= 2) {
        const char *found = memmem(live.data, live.len, after_mark.data, anchor);
        if (found)
            return (size_t)(found - live.data);
    }
    return 0;
}

static bool pass_mark(struct comparison *comparison, struct cursor *cursor) {
    /* A number that was masked in JSON has got quotes. */
    size_t quotes =
        span_starts(cursor->recorded, "\"" MARK_START) && !span_starts(cursor->live, "\"");
    struct span mark = span_from(cursor->recorded, quotes);
    mark.len = mark_length(mark);
    if (!mark.len)
        return false;
    size_t len = MIN(mark.len + 2 * quotes, cursor->recorded.len);
    struct span value = {cursor->live.data,
                         mark_length(cursor->live)
                             ?: covered_length(span_from(cursor->recorded, len), cursor->live)};
    if (span_equals(mark, MARK_PLAIN) || are_equal(mark, value))
        return advance(cursor, len, value.len);
    struct span label = span_from(mark, strlen(MARK_START "_"));
    bool is_other_token = label.data[0] == 'h' && !span_starts(label, token_mark(value).label);
    if (is_other_token && !variables_hold(comparison->variables, mark, value))
        cursor->likeness = LIKE_BUT_FOR_IDS;
    add_pair(comparison, mark, value);
    return advance(cursor, len, value.len);
}

static struct span from_field_start(struct span whole, struct span rest) {
    size_t at = whole.len - rest.len,
           earliest = at > FIELD_START_LIMIT ? at - FIELD_START_LIMIT : 0;
    while (at > earliest && !strchr("&,{?\n", whole.data[at - 1]))
        at--;
    return span_from(whole, at);
}

enum likeness comparison_of(struct comparison *comparison, struct span recorded, struct span live) {
    struct cursor cursor = {recorded, live, LIKE_SAME};
    bool is_in_number = false;
    while (cursor.recorded.len) {
        char c = cursor.recorded.data[0];
        if ((c == '_' || c == '"') && pass_mark(comparison, &cursor))
            continue;
        if (!cursor.live.len)
            break;
        bool may_change =
            !is_in_number && (isdigit((unsigned char)c) || c == '-' || c == '?' || c == '&');
        if ((isxdigit((unsigned char)c) && pass_uuid(comparison, &cursor)) ||
            (may_change && pass_changing_value(comparison, &cursor)))
            continue;
        if (c != cursor.live.data[0])
            break;
        is_in_number = isdigit((unsigned char)c) && cursor.recorded.len > 1 &&
                       isdigit((unsigned char)cursor.recorded.data[1]);
        advance(&cursor, 1, 1);
    }
    if (!cursor.recorded.len && !cursor.live.len)
        return cursor.likeness;
    comparison->recorded_rest = from_field_start(recorded, cursor.recorded);
    return LIKE_NOT;
}

static struct span find_parameter(struct span query, struct span name) {
    while (query.data) {
        struct span parameter = span_cut(&query, '&'), value = parameter;
        if (are_equal(span_cut(&value, '='), name))
            return parameter;
    }
    return (struct span){0};
}

static bool queries_are_close(struct comparison comparison, struct span recorded,
                              struct span live) {
    size_t count = 0, equal = 0;
    comparison.pairs = NULL;
    for (struct span rest = recorded; rest.data && count < 100; count++) {
        struct span parameter = span_cut(&rest, '&'), value = parameter;
        struct span other = find_parameter(live, span_cut(&value, '='));
        if (!other.data)
            return false;
        equal += comparison_of(&comparison, parameter, other) != LIKE_NOT;
    }
    return count && 2 * equal >= count;
}

enum likeness comparison_of_urls(struct comparison *comparison, struct span recorded,
                                 struct span live) {
    struct span recorded_query = recorded, live_query = live;
    struct comparison places = *comparison;
    places.pairs = NULL;
    if (comparison_of(&places, span_cut(&recorded_query, '?'), span_cut(&live_query, '?')) ==
        LIKE_NOT)
        return LIKE_NOT;
    enum likeness likeness = comparison_of(comparison, recorded, live);
    if (likeness == LIKE_NOT && queries_are_close(*comparison, recorded_query, live_query))
        return LIKE_OTHER_QUERY;
    return likeness;
}

bool comparison_has_variables(struct span recorded) {
    size_t digits = 0;
    for (size_t at = 0; at < recorded.len; at++) {
        digits = isdigit((unsigned char)recorded.data[at]) ? digits + 1 : 0;
        if (digits == 10 || token_uuid_length(span_from(recorded, at)))
            return true;
    }
    return span_contains(recorded, MARK_START);
}
