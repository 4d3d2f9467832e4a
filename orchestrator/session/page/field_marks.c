#include "orchestrator/session/page/field_marks.h"

#include "base/mask.h"
#include "base/text.h"

#define ISSUER_DIGITS 6

static bool holds_secret(const struct secrets *secrets, json_t *text) {
    json_auto_t *masked = json_pack("[o]", json_copy(text));
    secrets_conceal_in_log(secrets, masked);
    return !json_equal(json_array_get(masked, 0), text);
}

static bool looks_sensitive(const struct masking *masking, const json_t *text) {
    AUTO_BYTES struct bytes masked = {.limit = 2 * json_string_length(text) + 32};
    struct error err;
    if (!mask_text(json_span(text), masking_parameters(masking), &masked, &err))
        return true;
    return !span_equals(bytes_span(&masked), json_string_value(text));
}

/* The start of a card's number does not count here, because it gets a shorter mark. */
static bool holds_masked_text(const struct masking *masking, json_t *text) {
    json_auto_t *list = json_pack("[o]", json_copy(text));
    masking_apply(masking, list);
    const json_t *masked = json_array_get(list, 0);
    return !json_equal(masked, text) && !span_contains(json_span(masked), MASKING_CARD_PART);
}

static bool is_sensitive(const struct masking *masking, const struct secrets *secrets,
                         const json_t *field, json_t *text) {
    if (!json_is_string(text) || masking_reason(masking, field))
        return true;
    if (holds_secret(secrets, text) || looks_sensitive(masking, text))
        return true;
    /* The log masks text that was typed at a canvas only because it may never have been drawn,
     * which is no reason to cover the canvas. */
    return !text_equals(json_text_at(field, "kind"), "canvas") && holds_masked_text(masking, text);
}

/* Text is never compared with the start of a secret, because an agent that can see its own pictures
 * could then guess the secret a key at a time. */
enum field_mark field_mark_for(const struct masking *masking, const struct secrets *secrets,
                               const json_t *field, json_t *text) {
    if (is_sensitive(masking, secrets, field, text))
        return MARK_UNTIL_EMPTY;
    struct span card_start = mask_find_card_start(json_span(text));
    if (card_start.len > ISSUER_DIGITS)
        return MARK_WHILE_FOCUSED;
    if (card_start.len)
        return MARK_WHILE_AWAITED;
    return json_object_size(secrets->values) ? MARK_WHILE_TYPED : MARK_NONE;
}
