#include "base/schema.h"

#include "base/memory.h"
#include "base/text.h"

#include <strings.h>

static bool check_at(const struct schema *schema, json_t *value, const char *place,
                     struct error *err);

static char *place_of(const char *parent, const char *key) {
    return memory_format("%s%s%.80s", parent, *parent ? "." : "", key);
}

static bool at_place(const char *place, struct error *err) {
    return *place && error_prefix(err, "%s", place);
}

/* The section of `schema` in which `key` would have been right, for a key at the wrong level. */
static const char *section_with(const struct schema *schema, const char *key) {
    for (const struct schema *section = schema->fields; section->key; section++)
        for (const struct schema *field = section->fields; field && field->key; field++)
            if (strcasecmp(field->key, key) == 0)
                return section->key;
    return NULL;
}

static bool refuse_key(const struct schema *schema, const char *key, struct error *err) {
    const char *nearest = "", *section = section_with(schema, key);
    size_t best = SIZE_MAX;
    AUTO_BYTES struct bytes valid = {.limit = 400};
    for (const struct schema *field = schema->fields; field->key; field++) {
        size_t distance = text_distance(key, field->key);
        if (distance < best) {
            best = distance;
            nearest = field->key;
        }
        bytes_format(&valid, err, "%s%s", valid.len ? ", " : "", field->key);
    }
    if (section && best > 1)
        return error_set(err, ERR_INVALID, "unknown key here; did you mean \"%s.%.80s\"?", section,
                         key);
    return error_set(err, ERR_INVALID, "unknown key; did you mean \"%s\"? Valid here: %s", nearest,
                     bytes_span(&valid).data);
}

static bool check_fields(const struct schema *schema, json_t *object, const char *place,
                         struct error *err) {
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe (object, next, key, value) {
        const struct schema *field = schema->fields;
        while (field->key && !text_equals(field->key, key))
            field++;
        AUTO_FREE char *inner = place_of(place, key);
        if (!field->key)
            return refuse_key(schema, key, err) || at_place(inner, err);
        json_int_t whole = json_int_or(object, key, 0); /* some tools write 300 as 300.0 */
        if (field->type == SCHEMA_INTEGER && json_is_real(value) &&
            json_real_value(value) == (double)whole)
            json_object_set_new(object, key, value = json_integer(whole));
        if (json_is_null(value))
            json_object_del(object, key);
        else if (!check_at(field, value, inner, err))
            return false;
    }
    for (const struct schema *field = schema->fields; field->key; field++) {
        if (field->required && !json_object_get(object, field->key)) {
            error_set(err, ERR_INVALID, "the key \"%s\" is missing; add it", field->key);
            return at_place(place, err);
        }
    }
    return true;
}

static bool check_items(const struct schema *schema, json_t *container, const char *place,
                        struct error *err) {
    const char *key;
    size_t index;
    json_t *value;
    json_object_foreach (container, key, value) {
        AUTO_FREE char *inner = place_of(place, key);
        if (!check_at(schema->item, value, inner, err))
            return false;
    }
    json_array_foreach (container, index, value) {
        AUTO_FREE char *inner = memory_format("%s[%zu]", place, index);
        if (!check_at(schema->item, value, inner, err))
            return false;
    }
    return true;
}

static bool check_choice(const struct schema *schema, json_t *value, struct error *err) {
    AUTO_BYTES struct bytes valid = {.limit = 400};
    for (const char *const *choice = schema->choices; *choice; choice++) {
        if (span_equals_nocase(span_trim(json_span(value)), *choice))
            return json_string_set(value, *choice) == 0;
        bytes_format(&valid, err, "%s\"%s\"", valid.len ? ", " : "", *choice);
    }
    return error_set(err, ERR_INVALID, "\"%.80s\" is not valid; use one of %s",
                     json_string_value(value), bytes_span(&valid).data);
}

static bool check_size(const struct schema *schema, size_t size, const char *unit,
                       struct error *err) {
    return !schema->max || size <= (size_t)schema->max ||
           error_set(err, ERR_INVALID, "has %zu %s, and the limit is %lld", size, unit,
                     (long long)schema->max);
}

static bool check_integer(const struct schema *schema, const json_t *value, struct error *err) {
    json_int_t number = json_integer_value(value);
    if (json_is_integer(value) && number >= schema->min && number <= schema->max)
        return true;
    return error_set(err, ERR_INVALID, "must be a whole number from %lld to %lld",
                     (long long)schema->min, (long long)schema->max);
}

static bool check_type(const struct schema *schema, json_t *value, struct error *err) {
    switch (schema->type) {
    case SCHEMA_OBJECT:
    case SCHEMA_MAP:
        if (!json_is_object(value))
            return error_set(err, ERR_INVALID, "must be an object, written in { }");
        return check_size(schema, json_object_size(value), "entries", err);
    case SCHEMA_LIST:
        if (!json_is_array(value))
            return error_set(err, ERR_INVALID, "must be a list, written in [ ]");
        return check_size(schema, json_array_size(value), "entries", err);
    case SCHEMA_TEXT:
        if (!json_is_string(value))
            return error_set(err, ERR_INVALID, "must be a string, written in quotes");
        return check_size(schema, json_string_length(value), "bytes", err) &&
               (!schema->choices || check_choice(schema, value, err));
    case SCHEMA_INTEGER:
        return check_integer(schema, value, err);
    case SCHEMA_BOOLEAN:
        return json_is_boolean(value) ||
               error_set(err, ERR_INVALID, "must be true or false, without quotes");
    case SCHEMA_ANY:
        return true;
    }
    return error_set(err, ERR_SYSTEM, "its table gives it no type");
}

static bool check_at(const struct schema *schema, json_t *value, const char *place,
                     struct error *err) {
    if (!check_type(schema, value, err))
        return at_place(place, err);
    if (schema->fields && !check_fields(schema, value, place, err))
        return false;
    if (schema->item && !check_items(schema, value, place, err))
        return false;
    return !schema->check || schema->check(value, err) || at_place(place, err);
}

bool schema_check(const struct schema *schema, json_t *value, struct error *err) {
    return check_at(schema, value, "", err);
}

bool schema_check_name(json_t *value, struct error *err) {
    return text_is_name(json_string_value(value)) ||
           error_set(err, ERR_INVALID, "\"%.80s\" is not a valid name; use " TEXT_NAME_RULE,
                     json_string_value(value));
}
