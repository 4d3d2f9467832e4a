#include "base/mask.h"

#include "base/memory.h"
#include "base/url.h"

#include <ctype.h>

#define LONGEST_CARD 19
#define LONGEST_NAME 100

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static size_t separator_length(struct span text) {
    static const char *const separators[] = {" ", "-", "+", ".", "%20", "%2D", "\xc2\xa0"};
    for (size_t i = 0; i < COUNT(separators); i++) {
        size_t len = strlen(separators[i]);
        if (text.len > len && span_starts(text, separators[i]) && is_digit(text.data[len]))
            return len;
    }
    return 0;
}

/* The lengths that the issuer of these first digits uses, as bits. */
static uint32_t lengths_for(const char *digits) {
    static const struct {
        const char *from, *to;
        uint32_t lengths;
    } issuers[] = {
        {"22", "27", 1U << 16},   {"30", "30", 1U << 14},
        {"34", "34", 1U << 15},   {"35", "35", 0xfU << 16},
        {"36", "36", 0x7U << 14}, {"37", "37", 1U << 15},
        {"38", "39", 0x5U << 14}, {"40", "49", 1U << 13 | 1U << 16 | 1U << 19},
        {"50", "58", 1U << 16},   {"60", "69", 0xfU << 16},
        {"81", "82", 1U << 16},
    };
    for (size_t i = 0; i < COUNT(issuers); i++)
        if (strncmp(digits, issuers[i].from, 2) >= 0 && strncmp(digits, issuers[i].to, 2) <= 0)
            return issuers[i].lengths;
    return 0;
}

static bool has_check_digit(const char *digits, size_t count) {
    int sum = 0;
    for (size_t i = 0; i < count; i++) {
        int value = (digits[count - 1 - i] - '0') << (i & 1);
        sum += value / 10 + value % 10;
    }
    return sum % 10 == 0;
}

struct number {
    char digits[LONGEST_CARD + 1];
    size_t count, len, card_len; /* `card_len` is that of its longest start that is a card's */
};

static bool is_card(const struct number *number) {
    bool has_length = lengths_for(number->digits) >> number->count & 1;
    return has_length && has_check_digit(number->digits, number->count);
}

/* Groups of one or two digits are a date, a version or a list, unless they come last. */
static struct number read_number(struct span text) {
    struct number number = {0};
    for (size_t group = 0;
         number.count < LONGEST_CARD && number.len < text.len && is_digit(text.data[number.len]);) {
        number.digits[number.count++] = text.data[number.len++];
        group++;
        struct span rest = span_from(text, number.len);
        bool ends_word = !rest.len || !isalnum((unsigned char)rest.data[0]);
        if (ends_word && is_card(&number))
            number.card_len = number.len;
        if (group >= 3 && separator_length(rest)) {
            number.len += separator_length(rest);
            group = 0;
        }
    }
    return number;
}

/* A number does not start inside a word, a longer number or a fraction. But it may start right
 * after an escape such as %20. */
static bool starts_number(struct span text, size_t at) {
    const char *c = text.data + at;
    bool after_escape = (at >= 3 && c[-3] == '%') || (at >= 2 && c[-2] == '\\');
    bool in_fraction = at >= 2 && c[-1] == '.' && is_digit(c[-2]);
    return is_digit(*c) && !in_fraction && (!at || !isalnum((unsigned char)c[-1]) || after_escape);
}

struct span mask_find_card(struct span text) {
    for (size_t at = 0; at < text.len; at++) {
        size_t len = starts_number(text, at) ? read_number(span_from(text, at)).card_len : 0;
        if (len)
            return (struct span){text.data + at, len};
    }
    return (struct span){0};
}

struct span mask_find_card_start(struct span text) {
    while (text.len && strchr(" -", text.data[text.len - 1]))
        text.len--;
    for (size_t at = text.len > 64 ? text.len - 64 : 0; at < text.len; at++) {
        if (!starts_number(text, at))
            continue;
        struct number number = read_number(span_from(text, at));
        bool may_grow = number.count < 2 ? strchr("234568", number.digits[0]) != NULL
                                         : lengths_for(number.digits) >> number.count > 1;
        if (at + number.len == text.len && !number.card_len && may_grow)
            return span_from(text, at);
    }
    return (struct span){0};
}

static bool mask_cards(struct span text, struct bytes *out, struct error *err) {
    for (struct span card; (card = mask_find_card(text)).data;) {
        char last[5] = "";
        for (size_t at = card.len, left = 4; left; at--)
            if (is_digit(card.data[at - 1]))
                last[--left] = card.data[at - 1];
        size_t before = (size_t)(card.data - text.data);
        if (!bytes_append(out, text.data, before, err) ||
            !bytes_format(out, err, "[card ending %s]", last))
            return false;
        text = span_from(text, before + card.len);
    }
    return bytes_add(out, text, err);
}

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

/* Short names such as key and code count only in a URL's query, as code is full of them. */
static bool follows_secret_name(struct span text, size_t sign, const json_t *names) {
    size_t end = sign, start;
    while (end && sign - end < 3 && is_one_of(text.data[end - 1], " \"'"))
        end--;
    for (start = end; start && end - start < LONGEST_NAME; start--)
        if (!isalnum((unsigned char)text.data[start - 1]) &&
            !is_one_of(text.data[start - 1], "_-[]"))
            break;
    struct span name = {text.data + start, end - start};
    bool in_query = start && end == sign && is_one_of(text.data[start - 1], "?&#");
    return name.len && (in_query ? url_names_a_token(name, names) : url_names_a_credential(name));
}

/* The value is what follows in quotes, or else a word right after an equals sign. */
static struct span value_after(struct span text, size_t sign) {
    struct span rest = span_from(text, sign + 1), value = rest;
    if (span_starts(value, " "))
        value = span_from(value, 1);
    bool is_quoted = value.len && is_one_of(value.data[0], "\"'`");
    size_t len = 0;
    if (is_quoted) {
        for (len = 1; len < value.len && value.data[len] != value.data[0]; len++)
            len += value.data[len] == '\\' && len + 1 < value.len;
        return (struct span){value.data + 1, len - 1};
    }
    if (text.data[sign] != '=' || (rest.len && is_one_of(rest.data[0], "=>$")))
        return (struct span){rest.data, 0};
    while (len < rest.len && !isspace((unsigned char)rest.data[len]) &&
           !is_one_of(rest.data[len], "&\"'"))
        len++;
    return (struct span){rest.data, len};
}

/* `value` is all that follows the sign. */
static bool is_masked(struct span value) {
    if (span_starts(value, " "))
        value = span_from(value, 1);
    if (value.len && is_one_of(value.data[0], "\"'`"))
        value = span_from(value, 1);
    return span_starts(value, "***") || span_starts(value, "[masked") ||
           span_starts(value, "[secret") || span_starts(value, "[card");
}

struct span mask_find_credential(struct span text, size_t from, const json_t *names) {
    for (size_t at = from; at < text.len; at++) {
        if ((text.data[at] != '=' && text.data[at] != ':') || !follows_secret_name(text, at, names))
            continue;
        struct span value = is_masked(span_from(text, at + 1)) ? SPAN("") : value_after(text, at);
        if (value.len)
            return value;
    }
    return (struct span){0};
}

bool mask_text(struct span text, const json_t *names, struct bytes *out, struct error *err) {
    size_t written = 0;
    for (struct span value; (value = mask_find_credential(text, written, names)).data;) {
        size_t start = (size_t)(value.data - text.data);
        if (!mask_cards((struct span){text.data + written, start - written}, out, err) ||
            !bytes_add(out, SPAN("***"), err))
            return false;
        written = start + value.len;
    }
    return mask_cards((struct span){text.data ? text.data + written : "", text.len - written}, out,
                      err);
}
