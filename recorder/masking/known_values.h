/* The values that must not appear anywhere, and a search for all of them at once. */
#pragma once
#include "recorder/masking/marks.h"

/* A shorter value would match other text by chance, so it counts only where it is a whole value. */
#define KNOWN_DISTINCTIVE 6
#define KNOWN_SHORTEST 3
/* Of a long value, a start of this length counts too, such as one that was cut off. */
#define KNOWN_TELLING_START 128

struct known_values;
struct known_values *known_values_new(void);
void known_values_free(struct known_values *known);

/* The mark's label is `kind` followed by `name`, or by a number if that is NULL. A value that is
 * known already keeps its mark. */
void known_values_add(struct known_values *known, struct span value, const char *kind,
                      const char *name, bool keeps_length);
void known_values_finish(struct known_values *known); /* between adding and searching */

bool known_values_are_none(const struct known_values *known);
/* Searches the text as it stands; layers.h deals with its encodings. */
void known_values_find(const struct known_values *known, struct span text, bool with_short,
                       struct marked_ranges *out);
