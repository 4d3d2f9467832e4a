#include "recorder/masking/tokens.h"

#include "base/crypto.h"
#include "base/memory.h"

#include <ctype.h>
#include <stdio.h>

#define LONGEST 512 /* a longer run of base64 is data, which a reader has to be able to decode */
#define SHORTEST_HEX 32
#define UUID_LENGTH 36

size_t token_uuid_length(struct span text) {
    if (text.len < UUID_LENGTH)
        return 0;
    for (size_t i = 0; i < UUID_LENGTH; i++) {
        bool is_dash = i == 8 || i == 13 || i == 18 || i == 23;
        if (is_dash ? text.data[i] != '-' : !isxdigit((unsigned char)text.data[i]))
            return 0;
    }
    return UUID_LENGTH;
}

static size_t run_length(struct span text, const char *also) {
    size_t len = 0;
    while (len < text.len && (isalnum((unsigned char)text.data[len]) ||
                              (text.data[len] && strchr(also, text.data[len]))))
        len++;
    return len;
}

static bool has_known_issuer(struct span word) {
    static const char *const prefixes[] = {"ghp_",   "gho_",  "ghs_",     "ghu_",     "github_pat_",
                                           "glpat-", "sk-",   "sk_live_", "sk_test_", "rk_live_",
                                           "xoxb-",  "xoxp-", "AKIA",     "ASIA",     "AIza",
                                           "ya29",   "npm_",  "hf_"};
    bool has_digit_or_capital = false;
    for (size_t i = 4; i < word.len; i++)
        has_digit_or_capital |=
            isdigit((unsigned char)word.data[i]) || isupper((unsigned char)word.data[i]);
    for (size_t i = 0; has_digit_or_capital && i < COUNT(prefixes); i++)
        if (span_starts(word, prefixes[i]))
            return true;
    return false;
}

/* Random text changes between digits, small letters and capitals at almost every other character.
 * Names in camel case and account numbers do so at fewer than one in five. */
static bool is_random(struct span word) {
    size_t changes = 0, hex_digits = 0, digits = 0;
    for (size_t i = 0; i < word.len; i++) {
        unsigned char c = (unsigned char)word.data[i],
                      before = i ? (unsigned char)word.data[i - 1] : 0;
        if (token_uuid_length(span_from(word, i)))
            return false;
        hex_digits += isxdigit(c) != 0;
        digits += isdigit(c) != 0;
        changes += (isdigit(before) && isalpha(c)) || (isalpha(before) && isdigit(c)) ||
                   (islower(before) && isupper(c));
    }
    if (hex_digits == word.len && word.len >= SHORTEST_HEX && digits < word.len)
        return true;
    return changes * 100 >= word.len * (digits ? 22 : 30);
}

static size_t jwt_length(struct span text) {
    if (!span_starts(text, "eyJ"))
        return 0;
    struct span jwt = {text.data, run_length(text, "_-.")};
    return jwt.len >= TOKEN_SHORTEST && memchr(jwt.data, '.', jwt.len) ? jwt.len : 0;
}

/* `run` has the characters of both base64 alphabets. Returns the offset in `text` at which to go
 * on. */
static size_t find_in_run(struct span text, struct span run, bool only_certain,
                          struct marked_ranges *out) {
    size_t at = (size_t)(run.data - text.data), end = at + run.len;
    bool may_be_random = !only_certain && run.len <= LONGEST;
    bool is_path = run.data[0] == '/' || span_contains(run, "//");
    if (may_be_random && !is_path && run_length(run, "_-") < run.len && is_random(run)) {
        marks_add_span(out, text, run, token_mark(run));
        return end;
    }
    while (at < end) {
        struct span rest = span_from(text, at);
        size_t jwt = jwt_length(rest);
        struct span word = {rest.data, jwt ?: run_length(rest, "_-")};
        bool may_be_token = word.len >= TOKEN_SHORTEST && !span_contains(word, MARK_START);
        if (jwt || (may_be_token && (has_known_issuer(word) || (may_be_random && is_random(word)))))
            marks_add_span(out, text, word, token_mark(word));
        at += word.len + 1;
    }
    return at - 1;
}

void tokens_find(struct span text, struct span part, bool only_certain, struct marked_ranges *out) {
    size_t at = part.len ? (size_t)(part.data - text.data) : 0;
    for (text.len = at + part.len; at < text.len; at++) {
        struct span run = span_from(text, at);
        run.len = run_length(run, "_-+/");
        if (run.len >= TOKEN_SHORTEST || span_starts(run, "eyJ"))
            at = find_in_run(text, run, only_certain, out);
        else
            at += run.len;
    }
}

bool tokens_are_in(struct span text) {
    AUTO_RANGES struct marked_ranges found = {0};
    tokens_find(text, text, false, &found);
    return found.count;
}

struct mark token_mark(struct span token) {
    struct mark mark = {.keeps_length = true};
    snprintf(mark.label, sizeof mark.label, "h%.6s", crypto_digest(token).hex);
    return mark;
}
