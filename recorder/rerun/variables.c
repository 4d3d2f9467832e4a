#include "recorder/rerun/variables.h"

#include "recorder/masking/masker.h"
#include "recorder/masking/tokens.h"

#include <ctype.h>

#define MAX_VARIABLES 100000

void variables_init(struct variables *variables) {
    *variables = (struct variables){json_object(), json_object()};
}

void variables_clear(struct variables *variables) {
    json_decref(variables->values);
    json_decref(variables->served);
}

void variables_learn(struct variables *variables, json_t *pairs) {
    if (json_object_size(variables->values) < MAX_VARIABLES)
        json_object_update(variables->values, pairs);
}

static json_t *find(const json_t *object, struct span key) {
    return json_object_getn(object, key.data, key.len);
}

bool variables_may_differ(const struct variables *variables, struct span recorded,
                          struct span live) {
    return !find(variables->values, recorded) && !find(variables->served, recorded) &&
           !find(variables->served, live);
}

bool variables_hold(const struct variables *variables, struct span recorded, struct span live) {
    struct span value = json_span(find(variables->values, recorded));
    return value.data && value.len == live.len && !memcmp(value.data, live.data, live.len);
}

/* A token was masked in what was sent, and not in the answer that repeats it. */
static const json_t *value_of_token(const struct variables *variables, struct span word) {
    AUTO_BYTES struct bytes mark = {.limit = word.len + 64};
    struct marked_range range = {0, word.len, token_mark(word)};
    struct error full;
    marks_apply(word, &(struct marked_ranges){&range, 1}, false, &mark, &full);
    return find(variables->values, bytes_span(&mark));
}

static size_t word_length(struct span text) {
    size_t len = 0;
    while (len < text.len && isalnum((unsigned char)text.data[len]))
        len++;
    return len;
}

bool variables_fill(struct variables *variables, struct span text, struct bytes *out,
                    struct error *err) {
    bool is_binary = masker_is_binary(text);
    size_t written = 0;
    for (size_t at = 0, len; at < text.len; at += len ?: 1) {
        struct span rest = span_from(text, at);
        size_t uuid = token_uuid_length(rest), mark = rest.data[0] == '_' ? mark_length(rest) : 0;
        struct span word = {rest.data, len = uuid ?: mark ?: word_length(rest)};
        const json_t *value = uuid || mark ? find(variables->values, word) : NULL;
        if (!uuid && !mark && len >= TOKEN_SHORTEST && json_object_size(variables->values))
            value = value_of_token(variables, word);
        if (uuid && !value && json_object_size(variables->served) < MAX_VARIABLES)
            json_object_setn_new(variables->served, word.data, word.len, json_true());
        if (!value || (is_binary && json_string_length(value) != len))
            continue;
        if (!bytes_append(out, text.data + written, at - written, err) ||
            !bytes_add(out, json_span(value), err))
            return false;
        written = at + len;
    }
    return bytes_add(out, span_from(text, written), err);
}
