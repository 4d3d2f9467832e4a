/* What is kept out of a session's log, wherever in an entry it turns up: secrets, card numbers,
 * tokens, and text that was typed into a sensitive field. Each mark says what stood there. */
#pragma once
#include "orchestrator/session/session.h"

#define MASKING_CARD_PART "[perhaps part of a card]"

struct masking *masking_new(struct session *session);
void masking_free(struct masking *masking);

/* Why text in a field is masked, or NULL if it is not. `field` has the `name`, `hints` and
 * `sensitive` that fields.js gives. */
const char *masking_reason(const struct masking *masking, const json_t *field);
/* From now on, this text is masked everywhere, and so is the URL parameter named like the field.
 * `field` may be NULL. Text that is too short to be told from other text is left out. */
void masking_add(struct masking *masking, const json_t *field, const char *text);
void masking_remove(struct masking *masking, const char *text);
/* For digits that are being typed, which count as a card's until they are dropped as not being one.
 */
void masking_add_card_start(struct masking *masking, struct span digits);
void masking_drop_card_starts(struct masking *masking, size_t newest);

void masking_apply(const struct masking *masking, json_t *value); /* to a string, or an entry */
