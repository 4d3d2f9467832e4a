/* Finds the sensitive parts of any text, by their look. No I/O. */
#pragma once
#include "base/json.h"

/* The first card number: the digits of a known issuer and length, with a right check digit, and
 * perhaps with separators, escaped or not. Absent if there is none. */
struct span mask_find_card(struct span text);
/* The digits at the end of `text`, if more of them could make a card number; else absent. */
struct span mask_find_card_start(struct span text);

/* The first value after the offset `from` that is given to a name like password or token, as in a
 * URL, a shell or a script. `names` may list more. Absent if there is none. */
struct span mask_find_credential(struct span text, size_t from, const json_t *names);

/* Appends `text` with [card ending 1234] for each card number, and *** for each such value. */
bool mask_text(struct span text, const json_t *names, struct bytes *out, struct error *err);
