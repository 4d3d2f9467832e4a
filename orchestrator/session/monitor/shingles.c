#include "orchestrator/session/monitor/shingles.h"

#include "base/text.h"

#include <ctype.h>
#include <unicase.h>
#include <unictype.h>

#define RING 32
#define STRIDE_IN_A_WORD 8 /* for keys, and for scripts that are written without spaces */
#define FIRST_IDEOGRAPH 0x2e80
#define SHORTEST_SPACED_NUMBER 9
#define SHORTEST_MIXED_IDENTIFIER 8

struct unit {
    uint64_t sum_before;
    size_t offset;
    bool starts_word, is_anchor;
};

/* A polynomial hash over the last units, from which that of any of their suffixes follows. */
struct window {
    struct span text;
    enum shingle_choice choice;
    shingle_fn *visit;
    void *user;
    uint64_t powers[SHINGLE_LENGTH + 1], sum;
    struct unit units[RING];
    size_t count, word_length;
};

static const struct unit *unit_back(const struct window *window, size_t length) {
    return &window->units[(window->count - length) % RING];
}

static void visit_last(const struct window *window, size_t length, size_t end) {
    const struct unit *first = unit_back(window, length);
    uint64_t hash = window->sum - first->sum_before * window->powers[length];
    hash = (hash ^ hash >> 31) * 0xbf58476d1ce4e5b9; /* the low bits of a polynomial are weak */
    hash = (hash ^ hash >> 29) * 0x94d049bb133111eb;
    window->visit(window->user, hash ^ hash >> 32,
                  (struct span){window->text.data + first->offset, end - first->offset});
}

static void push(struct window *window, uint32_t code, size_t offset) {
    window->units[window->count++ % RING] = (struct unit){
        window->sum, offset, !window->word_length, window->word_length % STRIDE_IN_A_WORD == 0};
    window->sum = window->sum * window->powers[1] + code;
    window->word_length++;
}

static void push_and_visit(struct window *window, uint32_t code, size_t offset, size_t end) {
    push(window, code, offset);
    if (window->count >= SHINGLE_LENGTH &&
        (window->choice == SHINGLES_TO_FIND || unit_back(window, SHINGLE_LENGTH)->is_anchor))
        visit_last(window, SHINGLE_LENGTH, end);
}

static void end_word(struct window *window, size_t end) {
    bool wants_runs = window->word_length && window->choice != SHINGLES_TO_KEEP;
    for (size_t length = SHINGLE_SHORTEST_IDENTIFIER;
         wants_runs && length < SHINGLE_LENGTH && length <= window->count; length++)
        if (unit_back(window, length)->starts_word)
            visit_last(window, length, end);
    window->word_length = 0;
}

/* A byte that cannot be text starts afresh, so binary data has hardly any pieces. An ideograph is a
 * word, and says as much as two letters. */
static void read_text(struct window *window) {
    struct span text = window->text;
    for (size_t at = 0, len; at < text.len; at += len) {
        uint32_t code = (unsigned char)text.data[at];
        len = code < 0x80 ? 1 : text_utf8_next(span_from(text, at), &code);
        if (!len || (code < ' ' && !isspace((int)code))) {
            end_word(window, at);
            window->count = 0;
            len = 1;
        } else if (code < 0x80 ? !isalnum((int)code) : !uc_is_alnum(code)) {
            end_word(window, at);
        } else if (code < FIRST_IDEOGRAPH) {
            push_and_visit(window, code < 0x80 ? code | 0x20 : uc_tolower(code), at, at + len);
        } else {
            end_word(window, at);
            push_and_visit(window, code, at, at + len);
            push_and_visit(window, code, at, at + len);
            end_word(window, at + len);
        }
    }
    end_word(window, text.len);
}

/* Dates, times, versions, prices and round numbers turn up everywhere. */
static bool is_common_number(struct span text, size_t digits) {
    int year, month, day, used = 0;
    char copy[64];
    if (!span_copy(text, copy, sizeof copy) || strpbrk(copy, ".,:/") || text_ends(copy, "000"))
        return true;
    // NOLINTNEXTLINE(cert-err34-c): the widths keep each number small
    return digits == 8 && sscanf(copy, "%4d-%2d-%2d%n", &year, &month, &day, &used) == 3 && used;
}

static bool is_identifier(struct span text) {
    size_t digits = 0, letters = 0;
    for (size_t i = 0; i < text.len; i++) {
        if ((unsigned char)text.data[i] >= 0x80)
            return false;
        digits += isdigit(text.data[i]) != 0;
        letters += isalpha(text.data[i]) != 0;
    }
    size_t length = digits + letters;
    if (length < SHINGLE_SHORTEST_IDENTIFIER || length >= SHINGLE_LENGTH)
        return false;
    if (!letters)
        return (digits >= SHORTEST_SPACED_NUMBER || !span_contains(text, " ")) &&
               !is_common_number(text, digits);
    if (span_contains(text, "@"))
        return span_contains(text, ".");
    return length >= SHORTEST_MIXED_IDENTIFIER && digits >= 3 && !span_contains(text, ".");
}

static void visit_identifier(struct window *window, struct span piece) {
    while (piece.len && !isalnum((unsigned char)piece.data[piece.len - 1]))
        piece.len--;
    if (piece.len < SHINGLE_SHORTEST_IDENTIFIER || !is_identifier(piece))
        return;
    size_t offset = (size_t)(piece.data - window->text.data);
    window->count = 0;
    for (size_t i = 0; i < piece.len; i++)
        if (isalnum((unsigned char)piece.data[i]))
            push(window, (unsigned char)piece.data[i] | 0x20, offset + i);
    visit_last(window, window->count, offset + piece.len);
}

static bool is_in_word(struct span text, size_t at) {
    return isalnum((unsigned char)text.data[at]);
}

static bool is_in_chunk(struct span text, size_t at) {
    return !isspace((unsigned char)text.data[at]);
}

static bool is_in_spaced_number(struct span text, size_t at) {
    return isdigit((unsigned char)text.data[at]) ||
           (text.data[at] && strchr(" ()-", text.data[at]));
}

/* An identifier may be a word, as in "code:482913", all that stands between spaces, as in
 * "078-05-1120", or a number with spaces in it. */
static void read_identifiers(struct window *window) {
    static bool (*const belongs[])(struct span, size_t) = {is_in_word, is_in_chunk,
                                                           is_in_spaced_number};
    struct span text = window->text;
    for (size_t kind = 0; kind < sizeof belongs / sizeof *belongs; kind++) {
        for (size_t start = 0, end; start < text.len; start = end + 1) {
            for (end = start; end < text.len && belongs[kind](text, end);)
                end++;
            visit_identifier(window, span_trim((struct span){text.data + start, end - start}));
        }
    }
}

void shingles_each(struct span text, enum shingle_choice choice, uint64_t key, shingle_fn *visit,
                   void *user) {
    if (text.len < SHINGLE_SHORTEST_IDENTIFIER)
        return;
    struct window window = {text, choice, visit, user, .powers = {1}};
    for (size_t i = 1; i <= SHINGLE_LENGTH; i++)
        window.powers[i] = window.powers[i - 1] * (key | 1);
    read_text(&window);
    if (choice == SHINGLES_TO_KEEP)
        read_identifiers(&window);
}
