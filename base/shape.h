/* Checks a JSON document against a table, so that policies, settings and request bodies all refuse
 * a mistake the same way: with its place, and the nearest valid key. */
#pragma once
#include "base/json.h"

enum shape_type {
    SHAPE_OBJECT = 1, /* with `fields` */
    SHAPE_MAP,        /* any keys; each value is an `item` */
    SHAPE_LIST,       /* of `item` */
    SHAPE_TEXT,
    SHAPE_INTEGER,
    SHAPE_BOOLEAN,
    SHAPE_ANY,
};

struct shape {
    const char *key;
    enum shape_type type;
    bool required;
    int64_t min, max;           /* of an integer; `max` also bounds a text, list or map */
    const struct shape *fields; /* ends with an empty row */
    const struct shape *item;
    const char *const *choices; /* ends with NULL; a text in another case is corrected */
    /* Runs once the rest has passed, and may normalise `value` in place. */
    bool (*check)(json_t *value, struct error *err);
};

/* An optional key whose value is null counts as absent, and is removed. */
bool shape_check(const struct shape *shape, json_t *value, struct error *err);

bool shape_check_name(json_t *value, struct error *err); /* a `check` for text_is_name */

json_t *shape_schema(const struct shape *shape); /* as a JSON Schema; `check` rules are not in it */
