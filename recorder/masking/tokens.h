/* Recognises access tokens and other random strings by their look. */
#pragma once
#include "recorder/masking/marks.h"

#define TOKEN_SHORTEST 20

/* Adds the range of each token in `part`, which lies inside `text`. A UUID names an object far more
 * often than it grants access, so it is no token. With `only_certain`, only the formats of
 * well-known issuers count. */
void tokens_find(struct span text, struct span part, bool only_certain, struct marked_ranges *out);
bool tokens_are_in(struct span text);
/* The label has a short hash of the token, by which a re-run recognises it. */
struct mark token_mark(struct span token);

size_t token_uuid_length(struct span text); /* of the UUID at its start, else 0 */
