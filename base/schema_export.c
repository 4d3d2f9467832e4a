/* A shape as a JSON Schema, so that editors can check what Vitrine checks. */
#include "base/schema.h"

static void add_fields(json_t *schema, const struct schema *fields) {
    json_t *properties = json_object(), *required = json_array();
    for (const struct schema *field = fields; field->key; field++) {
        json_object_set_new(properties, field->key, schema_schema(field));
        if (field->required)
            json_array_append_new(required, json_string(field->key));
    }
    json_put(schema, "properties", properties);
    if (json_array_size(required))
        json_object_set(schema, "required", required);
    json_decref(required);
    json_put(schema, "additionalProperties", json_false());
}

json_t *schema_schema(const struct schema *shape) {
    static const char *const words[][2] = {
        [SCHEMA_OBJECT] = {"object", "maxProperties"},
        [SCHEMA_MAP] = {"object", "maxProperties"},
        [SCHEMA_LIST] = {"array", "maxItems"},
        [SCHEMA_TEXT] = {"string", "maxLength"},
        [SCHEMA_INTEGER] = {"integer", "maximum"},
        [SCHEMA_BOOLEAN] = {"boolean", NULL},
        [SCHEMA_ANY] = {NULL, NULL},
    };
    json_t *schema = json_pack("{ss*}", "type", words[shape->type][0]);
    if (shape->type == SCHEMA_INTEGER)
        json_put(schema, "minimum", json_integer(shape->min));
    if (shape->max)
        json_put(schema, words[shape->type][1], json_integer(shape->max));
    if (shape->choices)
        json_put(schema, "enum", json_array());
    for (const char *const *choice = shape->choices; choice && *choice; choice++)
        json_array_append_new(json_object_get(schema, "enum"), json_string(*choice));
    if (shape->fields)
        add_fields(schema, shape->fields);
    if (shape->item)
        json_put(schema, shape->type == SCHEMA_MAP ? "additionalProperties" : "items",
                 schema_schema(shape->item));
    return schema;
}
