/* A shape as a JSON Schema, so that editors can check what Vitrine checks. */
#include "base/shape.h"

static void add_fields(json_t *schema, const struct shape *fields) {
    json_t *properties = json_object(), *required = json_array();
    for (const struct shape *field = fields; field->key; field++) {
        json_object_set_new(properties, field->key, shape_schema(field));
        if (field->required)
            json_array_append_new(required, json_string(field->key));
    }
    json_put(schema, "properties", properties);
    if (json_array_size(required))
        json_object_set(schema, "required", required);
    json_decref(required);
    json_put(schema, "additionalProperties", json_false());
}

json_t *shape_schema(const struct shape *shape) {
    static const char *const words[][2] = {
        [SHAPE_OBJECT] = {"object", "maxProperties"},
        [SHAPE_MAP] = {"object", "maxProperties"},
        [SHAPE_LIST] = {"array", "maxItems"},
        [SHAPE_TEXT] = {"string", "maxLength"},
        [SHAPE_INTEGER] = {"integer", "maximum"},
        [SHAPE_BOOLEAN] = {"boolean", NULL},
        [SHAPE_ANY] = {NULL, NULL},
    };
    json_t *schema = json_pack("{ss*}", "type", words[shape->type][0]);
    if (shape->type == SHAPE_INTEGER)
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
        json_put(schema, shape->type == SHAPE_MAP ? "additionalProperties" : "items",
                 shape_schema(shape->item));
    return schema;
}
