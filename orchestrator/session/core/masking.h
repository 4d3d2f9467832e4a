/* What is kept out of a session's log, wherever in an entry it turns up: secrets, card numbers,
 * tokens, and text that was typed into a sensitive field. Each mark says what stood there. */
#pragma once
#include "orchestrator/session/core/parts.h"
#include "orchestrator/session/core/state.h"

#define MASKING_CARD_PART "[perhaps part of a card]"

struct masking;
extern const struct part masking_part;

struct masking *masking_new(struct session *session);

/* Why text in a field is masked, or NULL if it is not. `field` has the `name`, `hints` and
 * `sensitive` that page/fields.js gives. */
const char *masking_reason(const struct masking *masking, const json_t *field);
/* From now on, this text is masked everywhere, and so is the URL parameter named like the field.
 * `field` may be NULL. Text that is too short to be told from other text is left out. */
void masking_add(struct masking *masking, const json_t *field, const char *text);
void masking_remove(struct masking *masking, const char *text);
/* Digits that are being typed are masked as a card's until the caller drops them again. */
void masking_add_card_start(struct masking *masking, struct span digits);
void masking_drop_card_starts(struct masking *masking, size_t newest);

/* The names of the parameters whose values are masked, besides the well-known ones. */
const json_t *masking_parameters(const struct masking *masking);
void masking_apply(const struct masking *masking, json_t *value); /* to a string, or an entry */
