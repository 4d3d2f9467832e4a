/* Text is often encoded several times over, as JSON in a form, or a form in base64. This peels such
 * layers off, has each searched, and says where in the original text each find came from. */
#pragma once
#include "recorder/masking/marks.h"

/* Three for encodings, and as many again for what looks like escapes in a value itself. */
#define LAYERS_MAX_ESCAPES 6

struct layer {
    struct span text;
    bool is_from_base64; /* so it may well be noise */
    bool is_innermost;   /* it has no escapes left */
};

/* Adds ranges of the layer's own text. */
typedef void layer_search_fn(const void *user, const struct layer *layer,
                             struct marked_ranges *out);

/* Adds ranges of `text`, to each of which it adds `offset`. */
void layers_search(struct span text, size_t offset, layer_search_fn *search, const void *user,
                   struct marked_ranges *out);

/* Appends `text` with one layer of URL, JSON and HTML escapes decoded, if it has any. The result is
 * never longer than the text. */
bool layers_unescape(struct span text, struct bytes *out);
