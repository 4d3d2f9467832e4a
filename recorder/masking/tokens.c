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

/* `run` has the characters of both base64 alphabets, and `rest` starts with it. */
static struct span find_in_run(struct span run, struct span rest, bool only_certain) {
    bool may_be_random = !only_certain && run.len <= LONGEST;
    bool is_path = run.data[0] == '/' || span_contains(run, "//");
    bool is_in_one_piece = run_length(run, "_-") == run.len;
    if (may_be_random && !is_path && !is_in_one_piece && is_random(run))
        return run;
    for (size_t at = 0, len; at < run.len; at += len + 1) {
        struct span word = {run.data + at, len = run_length(span_from(run, at), "_-")};
        size_t jwt = jwt_length(span_from(rest, at));
        if (jwt)
            return (struct span){word.data, jwt};
        if (len < TOKEN_SHORTEST || span_contains(word, MARK_START))
            continue;
        if (has_known_issuer(word) || (may_be_random && is_random(word)))
            return word;
    }
    return (struct span){0};
}

struct span token_find(struct span text, bool only_certain) {
    for (size_t at = 0, len; at < text.len; at += len + 1) {
        struct span rest = span_from(text, at);
        len = run_length(rest, "_-+/");
        if (len < TOKEN_SHORTEST && !span_starts(rest, "eyJ"))
            continue;
        struct span token = find_in_run((struct span){rest.data, len}, rest, only_certain);
        if (token.data)
            return token;
    }
    return (struct span){0};
}

struct mark token_mark(struct span token) {
    struct mark mark = {.keeps_length = true};
    snprintf(mark.label, sizeof mark.label, "h%.6s", crypto_digest(token).hex);
    return mark;
}
