/* Helpers around jansson. Getters take NULL, and a path may name nested keys as "a.b". */
#pragma once
#include "base/bytes.h"

#include <jansson.h>
#include <stdint.h>

static inline json_t *take_json(json_t **variable) {
    json_t *taken = *variable;
    *variable = NULL;
    return taken;
}

json_t *json_at(const json_t *object, const char *path);
const char *json_text_at(const json_t *object, const char *path); /* NULL if it is no string */
const char *json_text_or(const json_t *object, const char *path, const char *fallback);
int64_t json_int_or(const json_t *object, const char *path, int64_t fallback);
bool json_bool_or(const json_t *object, const char *path, bool fallback);
struct span json_span(const json_t *string);
bool json_lists(const json_t *array, const char *text);
json_t *json_names(const json_t *object); /* of its members, as a new array */

/* Takes `value`. Makes the objects on the way. */
void json_put(json_t *object, const char *path, json_t *value);

/* The first `limit` of an object's values, as a new array. `order` answers as strcmp does. */
json_t *json_sorted_values(const json_t *object, size_t limit,
                           int (*order)(const json_t *a, const json_t *b, void *user), void *user);

/* A string from any bytes: what is not UTF-8, and NUL, becomes U+FFFD. Past `limit` bytes it is cut
 * off with an ellipsis. */
json_t *json_clean_span(struct span text, size_t limit);
json_t *json_clean(const char *text); /* NULL for NULL; up to 4 KiB */
json_t *json_base64(const void *data, size_t len);

char *json_compact(const json_t *value); /* the caller frees it */
char *json_pretty(const json_t *value);  /* indented, with a final newline */

/* Reads a document that a person wrote: a byte order mark and UTF-16 are fine, a repeated key is
 * not, and an error gives line and column without quoting the content. */
json_t *json_read_document(struct span raw, struct error *err);
