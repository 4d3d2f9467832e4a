#include "orchestrator/session/core/masking.h"

#include "base/mask.h"
#include "base/memory.h"
#include "base/redact.h"
#include "base/text.h"

#define SHORTEST_TEXT 6
#define MAX_TEXTS 200 /* past it, the oldest is forgotten */
#define MAX_CARD_STARTS 40
#define MAX_PARAMETERS 500

struct masking {
    const struct session *session;
    json_t *texts, *card_starts, *parameters; /* arrays of strings, the oldest first */
};

static bool policy_names_field(const struct masking *masking, const json_t *field) {
    const struct text_list *words = &masking->session->policy->recording.mask_fields;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (text_equals(word, "*") || strcasestr(json_text_or(field, "hints", ""), word) ||
            strcasestr(json_text_or(field, "name", ""), word))
            return true;
    }
    return false;
}

const char *masking_reason(const struct masking *masking, const json_t *field) {
    const char *sensitive = json_text_at(field, "sensitive");
    if (policy_names_field(masking, field))
        return "recording.maskFields names the field";
    if (!sensitive)
        return NULL;
    if (text_equals(sensitive, "password"))
        return "it is a password field";
    if (text_equals(sensitive, "unnamed"))
        return "the field has no name";
    return "the field is for a secret, a card or a code";
}

void masking_remove(struct masking *masking, const char *text) {
    for (size_t i = json_array_size(masking->texts); i-- > 0;)
        if (text_equals(json_string_value(json_array_get(masking->texts, i)), text))
            json_array_remove(masking->texts, i);
}

/* A form that uses GET would put the field's text into a URL. */
static void add_parameter(struct masking *masking, const char *name) {
    if (!*name || json_lists(masking->parameters, name))
        return;
    if (json_array_size(masking->parameters) < MAX_PARAMETERS)
        json_array_append_new(masking->parameters, json_clean(name));
}

void masking_add(struct masking *masking, const json_t *field, const char *text) {
    add_parameter(masking, json_text_or(field, "parameter", ""));
    size_t len = strlen(text);
    if (len < SHORTEST_TEXT || len > REDACT_MAX_SECRET || text_starts(text, SECRET_PLACEHOLDER))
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

const json_t *masking_parameters(const struct masking *masking) {
    return masking->parameters;
}

/* These fields hold Vitrine's own words, on which the seal and readers of the log depend. The masks
 * in this file are guesses, so they spare more fields than secrets_conceal_in_log does. */
static bool is_structure(const char *key) {
    return text_has_word("id path sha256 verdict status session identity secret rule method role "
                         "resource frame change use kind context host version button params",
                         key);
}

/* Masks what looks like a card's number, a token or the value of one of `parameters`. */
static void mask_patterns(const json_t *parameters, json_t *value) {
    const char *key;
    size_t index;
    json_t *inner;
    json_object_foreach (value, key, inner)
        if (!is_structure(key))
            mask_patterns(parameters, inner);
    json_array_foreach (value, index, inner)
        mask_patterns(parameters, inner);
    if (!json_is_string(value))
        return;
    AUTO_BYTES struct bytes masked = {.limit = 2 * json_string_length(value) + 32};
    struct error err;
    mask_text(json_span(value), parameters, &masked, &err);
    json_string_setn_nocheck(value, bytes_span(&masked).data, masked.len);
}

/* The newest text goes first, since an earlier one may be its start. */
static void mask_each(const json_t *texts, const char *mark, json_t *value) {
    for (size_t i = json_array_size(texts); i-- > 0;)
        redact_json(value, json_string_value(json_array_get(texts, i)), mark, is_structure);
}

void masking_apply(const struct masking *masking, json_t *value) {
    const struct session *session = masking->session;
    secrets_conceal_in_log(&session->secrets, value);
    /* A driven extension is told the connect token, and may put it anywhere. */
    if (session->plan.connect_token[0])
        redact_json(value, session->plan.connect_token, "***", is_structure);
    mask_each(masking->texts, "[masked text]", value);
    mask_patterns(masking->parameters, value);
    mask_each(masking->card_starts, MASKING_CARD_PART, value);
}

static void on_configured(void *user) {
    struct masking *masking = user;
    const struct text_list *names = &masking->session->policy->recording.mask_parameters;
    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(masking->parameters, json_string(names->items[i]));
}

struct masking *masking_new(struct session *session) {
    static const struct session_events events = {.on_configured = on_configured};
    struct masking *masking = memory_new(sizeof *masking);
    *masking = (struct masking){session, json_array(), json_array(), json_array()};
    session_subscribe(session, &events, masking);
    return masking;
}

static void destroy(void *user) {
    struct masking *masking = user;
    json_decref(masking->texts);
    json_decref(masking->card_starts);
    json_decref(masking->parameters);
    free(masking);
}

const struct part masking_part = {.free = destroy};
