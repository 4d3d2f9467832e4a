#include "orchestrator/session/masking.h"

#include "base/mask.h"
#include "base/memory.h"
#include "base/redact.h"
#include "base/text.h"

#define SHORTEST_TEXT 6
#define MAX_TEXTS 200 /* past it, the oldest is forgotten */
#define MAX_CARD_STARTS 40
#define MAX_MASKED_PARAMETERS 500

struct masking {
    struct session *session;
    json_t *texts, *card_starts;
};

const char *masking_reason(const struct masking *masking, const json_t *field) {
    const char *sensitive = json_text_at(field, "sensitive");
    size_t index;
    json_t *word;
    json_array_foreach (json_at(masking->session->policy, "recording.maskFields"), index, word)
        if (span_equals(json_span(word), "*") ||
            strcasestr(json_text_or(field, "hints", ""), json_string_value(word)) ||
            strcasestr(json_text_or(field, "name", ""), json_string_value(word)))
            return "recording.maskFields names the field";
    return !sensitive                           ? NULL
           : text_equals(sensitive, "password") ? "it is a password field"
           : text_equals(sensitive, "unnamed")  ? "the field has no name"
                                                : "the field is for a secret, a card or a code";
}

void masking_remove(struct masking *masking, const char *text) {
    for (size_t i = json_array_size(masking->texts); i-- > 0;)
        if (text_equals(json_string_value(json_array_get(masking->texts, i)), text))
            json_array_remove(masking->texts, i);
}

void masking_add(struct masking *masking, const json_t *field, const char *text) {
    json_t *parameters = masking->session->masked_parameters;
    const char *parameter = json_text_or(field, "parameter", "");
    /* A form that uses GET would put the same text into a URL. */
    if (*parameter && !json_lists(parameters, parameter) &&
        json_array_size(parameters) < MAX_MASKED_PARAMETERS)
        json_array_append_new(parameters, json_clean(parameter));
    if (strlen(text) < SHORTEST_TEXT || strlen(text) > REDACT_MAX_SECRET ||
        text_starts(text, SECRET_PLACEHOLDER))
        return;
    masking_remove(masking, text);
    if (json_array_size(masking->texts) == MAX_TEXTS)
        json_array_remove(masking->texts, 0);
    json_array_append_new(masking->texts, json_string(text));
}

void masking_add_card_start(struct masking *masking, struct span digits) {
    if (json_array_size(masking->card_starts) == MAX_CARD_STARTS)
        json_array_remove(masking->card_starts, 0);
    json_array_append_new(masking->card_starts, json_stringn(digits.data, digits.len));
}

void masking_drop_card_starts(struct masking *masking, size_t newest) {
    while (newest--)
        json_array_remove(masking->card_starts, json_array_size(masking->card_starts) - 1);
}

/* Vitrine's own words, on which the seal and readers of the log depend. */
static bool is_structure(const char *key) {
    return text_has_word("id path sha256 verdict status session identity secret rule method role "
                         "resource frame change use kind context host version button params",
                         key);
}

static void mask_by_look(const json_t *names, json_t *value) {
    const char *key;
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner)
        if (!is_structure(key))
            mask_by_look(names, inner);
    json_array_foreach (value, index, inner)
        mask_by_look(names, inner);
    if (!json_is_string(value))
        return;
    AUTO_BYTES struct bytes masked = {.limit = 2 * json_string_length(value) + 32};
    struct error err;
    mask_text(json_span(value), names, &masked, &err);
    json_string_setn_nocheck(value, bytes_span(&masked).data, masked.len);
}

/* The newest goes first, since an earlier one may be its start. */
static void mask_each(const json_t *texts, const char *mark, json_t *value) {
    for (size_t i = json_array_size(texts); i-- > 0;)
        redact_json(value, json_string_value(json_array_get(texts, i)), mark, is_structure);
}

void masking_apply(const struct masking *masking, json_t *value) {
    const struct session *session = masking->session;
    const char *token = json_text_at(session->plan, "connectToken"); /* an extension is told it */
    secrets_conceal_in_log(&session->secrets, value);
    if (token)
        redact_json(value, token, "***", is_structure);
    mask_each(masking->texts, "[masked text]", value);
    mask_by_look(session->masked_parameters, value);
    mask_each(masking->card_starts, MASKING_CARD_PART, value);
}

struct masking *masking_new(struct session *session) {
    struct masking *masking = memory_new(sizeof *masking);
    *masking = (struct masking){session, json_array(), json_array()};
    return masking;
}

void masking_free(struct masking *masking) {
    json_decref(masking->texts);
    json_decref(masking->card_starts);
    free(masking);
}
