/* Finds a secret in text however it was escaped on the way: each of its characters may stand as it
 * is, as in a URL or a form, as in JSON, or as in HTML. No I/O. */
#pragma once
#include "base/json.h"

#define REDACT_MAX_SECRET 4096

struct span redact_find(struct span text, const char *secret); /* absent if it is not there */
/* A quick test that never misses, even in JSON text that holds such escapes escaped again. */
bool redact_may_hold(struct span text, const char *secret);

/* Appends `text` to `out`, with `replacement` wherever redact_find finds the secret. */
bool redact_copy(struct span text, const char *secret, const char *replacement, struct bytes *out,
                 struct error *err);
/* Replaces it in every string below `value`, but for those under a key that `spare` accepts.
 * Returns whether any changed. */
bool redact_json(json_t *value, const char *secret, const char *replacement,
                 bool (*spare)(const char *key));
