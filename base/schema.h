/* Checks a JSON document against a table, so that policies, settings and request bodies all refuse
 * a mistake the same way: with its place, and the nearest valid key. */
#pragma once
#include "base/json.h"

enum schema_type {
    SCHEMA_OBJECT = 1, /* with `fields` */
    SCHEMA_MAP,        /* any keys; each value is an `item` */
    SCHEMA_LIST,       /* of `item` */
    SCHEMA_TEXT,
    SCHEMA_INTEGER,
    SCHEMA_BOOLEAN,
    SCHEMA_ANY,
};

struct schema {
    const char *key;
    enum schema_type type;
    bool required;
    int64_t min, max;            /* of an integer; `max` also bounds a text, list or map */
    const struct schema *fields; /* ends with an empty row */
    const struct schema *item;
    const char *const *choices; /* ends with NULL; a text in another case is corrected */
    /* Runs once the rest has passed, and may normalise `value` in place. */
    bool (*check)(json_t *value, struct error *err);
};

/* An optional key whose value is null counts as absent, and is removed. */
bool schema_check(const struct schema *shape, json_t *value, struct error *err);

bool schema_check_name(json_t *value, struct error *err); /* a `check` for text_is_name */

json_t *
schema_schema(const struct schema *shape); /* as a JSON Schema; `check` rules are not in it */
