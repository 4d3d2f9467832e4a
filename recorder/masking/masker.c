#include "recorder/masking/masker.h"

#include "base/crypto.h"
#include "base/mask.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/url.h"
#include "recorder/masking/fields.h"
#include "recorder/masking/layers.h"
#include "recorder/masking/tokens.h"

#include <ctype.h>

#define SHORTEST_CREDENTIAL 8
#define LONGEST_CREDENTIAL (8 * KIB)
#define LONGEST_WORD 11
#define LONGEST_KEY_MESSAGE 16
#define KEYS_EARLY_MS 250
#define KEYS_LATE_MS 500

void masker_init(struct masker *masker) {
    *masker = (struct masker){known_values_new(), json_array(), .words = json_array()};
}

void masker_clear(struct masker *masker) {
    known_values_free(masker->known);
    json_decref(masker->names);
    json_decref(masker->words);
    for (size_t i = 0; i < masker->keystroke_count; i++)
        json_decref(masker->keystrokes[i].text);
    free(masker->keystrokes);
}

bool masker_is_binary(struct span text) {
    return text.len && memchr(text.data, '\0', text.len);
}

static bool has_only(struct span text, int (*is_wanted)(int), const char *also) {
    for (size_t i = 0; i < text.len; i++)
        if (!is_wanted((unsigned char)text.data[i]) &&
            (!text.data[i] || !strchr(also, text.data[i])))
            return false;
    return true;
}

static bool policy_names(const struct masker *masker, struct span name) {
    char text[256];
    span_copy(name, text, sizeof text);
    for (size_t i = 0; i < json_array_size(masker->words); i++) {
        const char *word = json_string_value(json_array_get(masker->words, i));
        if (text_equals(word, "*") || strcasestr(text, word))
            return true;
    }
    return false;
}

/* In a body, `code` and `key` hold a program or an ordinary name as often as a secret. */
static bool is_named_secret(const struct masker *masker, const struct field *field, bool is_query) {
    struct span name = field->name, value = field->value;
    if (!value.len || field->filename.data || (field->is_bare && has_only(value, isalpha, "")))
        return false;
    if (policy_names(masker, name))
        return true;
    if (!name.len || !url_names_a_token(name, masker->names))
        return false;
    if (is_query || !(span_equals_nocase(name, "code") || span_equals_nocase(name, "key")))
        return true;
    char text[8];
    span_copy(name, text, sizeof text);
    return json_lists(masker->names, text) ||
           (has_only(value, isalnum, "._~+/=-") && !has_only(value, isalpha, "._/-"));
}

static bool could_be_word(struct span value) {
    return value.len < SHORTEST_CREDENTIAL ||
           (value.len <= LONGEST_WORD && has_only(value, isalpha, ""));
}

static bool is_random(struct span value) {
    return tokens_are_in(value) || token_uuid_length(value);
}

static void learn_credential(struct masker *masker, struct span value) {
    if (!could_be_word(value) && value.len <= LONGEST_CREDENTIAL &&
        !span_contains(value, MARK_START))
        known_values_add(masker->known, value, "token", NULL, is_random(value));
}

struct learning {
    struct masker *masker;
    bool is_query;
};

static void learn_field(void *user, const struct field *field) {
    const struct learning *learning = user;
    if (!is_named_secret(learning->masker, field, learning->is_query))
        return;
    if (url_names_a_credential(field->name) || is_random(field->value))
        learn_credential(learning->masker, field->value);
}

void masker_learn_sent(struct masker *masker, const struct sent_text *sent) {
    fields_each(sent->content_type, sent->text, learn_field,
                &(struct learning){masker, sent->is_query});
}

void masker_learn_cookie(struct masker *masker, struct span value) {
    if (value.len > 1 && value.data[0] == '"' && value.data[value.len - 1] == '"')
        value = (struct span){value.data + 1, value.len - 2};
    if (!could_be_word(value))
        known_values_add(masker->known, value, "cookie", NULL, true);
}

static bool header_is_secret(const char *name) {
    return strcasestr(name, "authorization") || strcasestr(name, "x-auth") ||
           url_names_a_token(span_of(name), NULL);
}

void masker_learn_header(struct masker *masker, const char *name, const char *value) {
    if (!header_is_secret(name))
        return;
    struct span credentials = span_of(value), scheme = span_cut(&credentials, ' ');
    learn_credential(masker, credentials.data ? span_trim(credentials) : scheme);
    AUTO_BYTES struct bytes basic = {.limit = LONGEST_CREDENTIAL};
    struct error not_basic;
    if (!span_equals_nocase(scheme, "basic") || !crypto_unbase64(credentials, &basic, &not_basic))
        return;
    struct span password = bytes_span(&basic);
    span_cut(&password, ':');
    known_values_add(masker->known, password, "token", NULL, false);
}

static void find_known(const void *user, const struct layer *layer, struct marked_ranges *out) {
    known_values_find(((const struct masker *)user)->known, layer->text, false, out);
}

void masker_find_known(const struct masker *masker, struct span text, struct marked_ranges *out) {
    if (!known_values_are_none(masker->known))
        layers_search(text, 0, find_known, masker, out);
}

static struct span after(struct span text, struct span part) {
    return span_from(text, (size_t)(part.data - text.data) + part.len);
}

static void find_cards(struct span text, struct marked_ranges *out) {
    for (struct span card, rest = text; (card = mask_find_card(rest)).data;
         rest = after(text, card)) {
        struct mark mark = {.label = "card0000"};
        for (size_t at = card.len, left = 4; left; at--)
            if (isdigit((unsigned char)card.data[at - 1]))
                mark.label[3 + left--] = card.data[at - 1];
        marks_add_span(out, text, card, mark);
    }
}

/* As in <password>...</password>. */
static void find_elements(struct span text, struct marked_ranges *out) {
    struct span rest = text;
    for (span_cut(&rest, '<'); rest.data;) {
        struct span content = span_cut(&rest, '<'), tag = span_cut(&content, '>');
        struct span name = span_cut(&tag, ' ');
        if (rest.data && content.len && !span_starts(name, "/") && url_names_a_credential(name))
            marks_add_span(out, text, content, (struct mark){0});
    }
}

static void find_patterns(const void *user, const struct layer *layer, struct marked_ranges *out) {
    const struct masker *masker = user;
    struct span text = layer->text;
    known_values_find(masker->known, text, true, out);
    if (layer->is_from_base64 && !text_is_utf8(text))
        return;
    for (struct span value = {text.data, 0};
         (value = mask_find_credential(text, text.len - after(text, value).len, masker->names))
             .data;)
        marks_add_span(out, text, value, (struct mark){0});
    find_cards(text, out);
    find_elements(text, out);
    if (layer->is_innermost && !layer->is_from_base64)
        tokens_find(text, text, false, out);
}

static bool is_being_typed(const struct keystrokes *keys, int64_t time_ms) {
    return time_ms >= keys->from_ms - KEYS_EARLY_MS && time_ms <= keys->until_ms + KEYS_LATE_MS;
}

/* An absent `value` stands for any. */
static bool is_keystrokes(const struct masker *masker, struct span value, int64_t time_ms) {
    for (size_t i = 0; i < masker->keystroke_count; i++) {
        struct span typed = json_span(masker->keystrokes[i].text);
        if (is_being_typed(&masker->keystrokes[i], time_ms) &&
            (!value.data || (value.len && memmem(typed.data, typed.len, value.data, value.len))))
            return true;
    }
    return false;
}

struct sent_search {
    const struct masker *masker;
    const struct sent_text *sent;
    bool searches_each_value;
    struct marked_ranges *out;
};

static void find_in_field(void *user, const struct field *field) {
    const struct sent_search *search = user;
    const struct sent_text *sent = search->sent;
    if (is_named_secret(search->masker, field, sent->is_query) ||
        (!field->is_bare && is_keystrokes(search->masker, field->value, sent->time_ms)))
        marks_add_span(search->out, sent->text, field->written,
                       (struct mark){.is_quoted = field->is_bare});
    if (search->searches_each_value && !field->filename.data)
        layers_search(field->written, (size_t)(field->written.data - sent->text.data),
                      find_patterns, search->masker, search->out);
}

/* A form is searched value by value, so that a find ends with its value and spares the boundaries.
 */
static void find_in_sent(const struct masker *masker, const struct sent_text *sent,
                         struct marked_ranges *out) {
    enum fields_format format = fields_format_of(sent->content_type, sent->text);
    bool is_form = format == FIELDS_MULTIPART || format == FIELDS_URLENCODED;
    fields_each(sent->content_type, sent->text, find_in_field,
                &(struct sent_search){masker, sent, is_form, out});
    if (is_form)
        masker_find_known(masker, sent->text, out);
    else
        layers_search(sent->text, 0, find_patterns, masker, out);
    /* A terminal's protocol may send a key with no more than a byte or two around it. */
    if (format == FIELDS_NONE && sent->text.len && sent->text.len <= LONGEST_KEY_MESSAGE &&
        is_keystrokes(masker, (struct span){0}, sent->time_ms))
        marks_add(out, 0, sent->text.len, (struct mark){0});
}

static bool apply(struct span text, struct marked_ranges *ranges, struct bytes *out,
                  struct error *err) {
    marks_merge(ranges);
    return marks_apply(text, ranges, masker_is_binary(text), out, err);
}

bool masker_add_received(const struct masker *masker, struct span text, struct bytes *out,
                         struct error *err) {
    AUTO_RANGES struct marked_ranges ranges = {0};
    masker_find_known(masker, text, &ranges);
    return apply(text, &ranges, out, err);
}

bool masker_add_sent(const struct masker *masker, const struct sent_text *sent, struct bytes *out,
                     struct error *err) {
    AUTO_RANGES struct marked_ranges ranges = {0};
    find_in_sent(masker, sent, &ranges);
    return apply(sent->text, &ranges, out, err);
}

static json_t *apply_to_string(struct span text, struct marked_ranges *ranges) {
    AUTO_BYTES struct bytes out = {.limit = 16 * text.len + KIB};
    struct error full;
    apply(text, ranges, &out, &full);
    return json_clean_span(bytes_span(&out), out.limit);
}

static void find_in_query(const struct masker *masker, struct span url, struct span query,
                          int64_t time_ms, struct marked_ranges *out) {
    struct sent_text sent = {query, FIELDS_FORM, time_ms, true};
    size_t first = out->count;
    if (query.len)
        find_in_sent(masker, &sent, out);
    for (size_t i = first; i < out->count; i++) {
        out->items[i].start += (size_t)(query.data - url.data);
        out->items[i].end += (size_t)(query.data - url.data);
    }
}

/* Paths are full of hashes that name files and versions, so only certain tokens go from those. */
json_t *masker_url(const struct masker *masker, struct span text, int64_t time_ms) {
    AUTO_RANGES struct marked_ranges ranges = {0};
    struct url url = url_split(text);
    masker_find_known(masker, text, &ranges);
    if (url.userinfo.len)
        marks_add_span(&ranges, text, url.userinfo, (struct mark){0});
    tokens_find(text, url.path, true, &ranges);
    find_in_query(masker, text, url.query, time_ms, &ranges);
    find_in_query(masker, text, url.fragment, time_ms, &ranges);
    return apply_to_string(text, &ranges);
}

/* Set-Cookie has one cookie, and then its attributes. */
static void find_cookies(struct span header, bool only_first, struct marked_ranges *out) {
    for (struct span rest = header; rest.data;) {
        struct span value = span_cut(&rest, ';'), name = span_cut(&value, '=');
        value = span_trim(value.data ? value : name);
        if (value.len)
            marks_add_span(out, header, value, (struct mark){0});
        if (only_first)
            return;
    }
}

json_t *masker_header(const struct masker *masker, const char *name, struct span value,
                      bool is_sent) {
    AUTO_RANGES struct marked_ranges ranges = {0};
    if (is_sent && !strcasecmp(name, "referer"))
        return masker_url(masker, value, 0);
    masker_find_known(masker, value, &ranges);
    if (!strcasecmp(name, "cookie") || !strcasecmp(name, "set-cookie"))
        find_cookies(value, !is_sent, &ranges);
    else if (value.len && (is_sent ? header_is_secret(name) : !strcasecmp(name, "authorization")))
        marks_add(&ranges, 0, value.len, (struct mark){0});
    else if (is_sent && strcasecmp(name, "content-type") != 0)
        layers_search(value, 0, find_patterns, masker, &ranges);
    return apply_to_string(value, &ranges);
}
