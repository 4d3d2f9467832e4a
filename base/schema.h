/* A table that describes a JSON document. This module checks a document against its table, so that
 * policies, settings and request bodies all refuse a mistake in the same way: with its place and
 * the nearest valid key. The same table fills a C struct (schema_struct.h) and gives a JSON Schema
 * (schema_export.h). */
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

enum schema_storage {
    STORED_NOWHERE,
    STORED_BOOL,
    STORED_INT, /* also an unsigned int or an enum */
    STORED_INT64,
    STORED_POINTER, /* const char *, borrowed from the document */
    STORED_CHARS,   /* a char array */
    STORED_JSON,    /* const json_t *, borrowed from the document */
    STORED_STRUCT,
    STORED_ITEMS, /* a struct that is {items, count} */
};

/* A member of a C struct. Write one with SCHEMA_MEMBER or SCHEMA_ITEMS (schema_struct.h). */
struct schema_member {
    enum schema_storage storage;
    size_t offset, size; /* for STORED_ITEMS, `size` is that of one item */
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

    /* The rest is for schema_struct.h. */
    struct schema_member into;  /* gets the value */
    struct schema_member given; /* a bool that says whether the document has the key */
    int64_t fallback;           /* the default of an integer, a boolean or a choice */
    const char *fallback_text;
};

/* An optional key whose value is null counts as absent, and is removed. */
bool schema_check(const struct schema *schema, json_t *value, struct error *err);

bool schema_check_name(json_t *value, struct error *err); /* a `check` for text_is_name */
