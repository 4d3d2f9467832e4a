#include "base/redact.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <strings.h>

static size_t length_if_next(struct span text, const char *form) {
    size_t len = strlen(form);
    return text.len >= len && strncasecmp(text.data, form, len) == 0 ? len : 0;
}

/* HTML has some 2,000 named references, so any name may stand for what is no letter or digit. */
static size_t reference_length(struct span text, uint32_t code) {
    char name[34];
    struct span rest = {text.data + 1, text.len - 1 < sizeof name ? text.len - 1 : sizeof name};
    if (!span_copy(span_cut(&rest, ';'), name, sizeof name) || !rest.data || !*name)
        return 0;
    size_t len = strlen(name), letters = 0;
    while (isalnum((unsigned char)name[letters]))
        letters++;
    if (*name != '#') {
        bool is_alphanumeric = code < 0x80 && isalnum((int)code);
        return letters == len && !is_alphanumeric ? len + 2 : 0;
    }
    bool is_hex = name[1] == 'x' || name[1] == 'X';
    char *end = NULL;
    unsigned long number = strtoul(name + 1 + is_hex, &end, is_hex ? 16 : 10);
    return number == code && !*end ? len + 2 : 0;
}

/* The length of an escape for `character` at the start of `text`, else 0. */
static size_t escaped_length(struct span text, struct span character, uint32_t code) {
    static const char plain[] = "\"\\/\b\f\n\r\t", letters[] = "\"\\/bfnrt";
    char form[16] = "";
    if (text.data[0] == '+')
        return code == ' ';
    if (text.data[0] == '&')
        return reference_length(text, code);
    if (text.data[0] == '%') {
        for (size_t i = 0; i < character.len; i++)
            snprintf(form + 3 * i, 4, "%%%02x", (unsigned char)character.data[i]);
        return length_if_next(text, form);
    }
    if (text.data[0] != '\\' || text.len < 2)
        return 0;
    const char *simple = code < 0x80 ? strchr(plain, (int)code) : NULL;
    if (simple && text.data[1] == letters[simple - plain])
        return 2;
    if (code < 0x10000)
        snprintf(form, sizeof form, "\\u%04x", code);
    else
        snprintf(form, sizeof form, "\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10 & 0x3ff),
                 0xdc00 + (code & 0x3ff));
    return length_if_next(text, form);
}

/* A %, \ or & in the secret could be read either way, so each reading gets a pass of its own. */
static size_t match_length(struct span text, struct span secret, const char *literal_first) {
    size_t at = 0;
    while (secret.len && at < text.len) {
        uint32_t code = (unsigned char)secret.data[0];
        size_t len = text_utf8_next(secret, &code);
        struct span character = {secret.data, len ? len : 1}, rest = span_from(text, at);
        bool literal =
            rest.len >= character.len && !memcmp(rest.data, character.data, character.len);
        size_t step = literal && strchr(literal_first, secret.data[0])
                          ? 0
                          : escaped_length(rest, character, code);
        if (!step && !literal)
            return 0;
        at += step ? step : character.len;
        secret = span_from(secret, character.len);
    }
    return secret.len ? 0 : at;
}

struct span redact_find(struct span text, const char *secret) {
    static const char *const readings[] = {"", "%", "\\", "%\\", "&", "%&", "\\&", "%\\&"};
    struct span wanted = span_of(secret);
    size_t passes = strpbrk(secret, "%\\&") ? COUNT(readings) : 1;
    for (; wanted.len && text.len >= wanted.len; text = span_from(text, 1)) {
        char c = text.data[0];
        bool may_start = c == secret[0] || c == '%' || c == '\\' || c == '+' || c == '&';
        for (size_t i = 0; i < passes && may_start; i++) {
            size_t len = match_length(text, wanted, readings[i]);
            if (len)
                return (struct span){text.data, len};
        }
    }
    return (struct span){0};
}

/* No encoder in a browser escapes letters or digits, so their longest run stays as it is. */
bool redact_may_hold(struct span text, const char *secret) {
    struct span longest = {secret, 0};
    for (const char *at = secret; *at; at++) {
        size_t len = 0;
        while (isalnum((unsigned char)at[len]))
            len++;
        if (len > longest.len)
            longest = (struct span){at, len};
        at += len ? len - 1 : 0;
    }
    return text.data && memmem(text.data, text.len, longest.data, longest.len);
}

bool redact_copy(struct span text, const char *secret, const char *replacement, struct bytes *out,
                 struct error *err) {
    for (struct span found; (found = redact_find(text, secret)).data;) {
        size_t before = (size_t)(found.data - text.data);
        if (!bytes_append(out, text.data, before, err) ||
            !bytes_add(out, span_of(replacement), err))
            return false;
        text = span_from(text, before + found.len);
    }
    return bytes_add(out, text, err);
}

static bool redact_string(json_t *value, const char *secret, const char *replacement) {
    if (!redact_find(json_span(value), secret).data)
        return false;
    AUTO_BYTES struct bytes out = {.limit = SIZE_MAX / 4};
    struct error err;
    if (!redact_copy(json_span(value), secret, replacement, &out, &err) ||
        json_string_setn(value, out.data, out.len) < 0)
        json_string_set(value, replacement);
    return true;
}

bool redact_json(json_t *value, const char *secret, const char *replacement,
                 bool (*spare)(const char *key)) {
    bool changed = json_is_string(value) && redact_string(value, secret, replacement);
    const char *key;
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner)
        if (!json_is_string(inner) || !spare(key))
            changed |= redact_json(inner, secret, replacement, spare);
    json_array_foreach (value, index, inner)
        changed |= redact_json(inner, secret, replacement, spare);
    return changed;
}
