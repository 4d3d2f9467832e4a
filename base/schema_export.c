#include "base/schema_export.h"

static void add_fields(json_t *out, const struct schema *fields) {
    json_t *properties = json_object(), *required = json_array();
    for (const struct schema *field = fields; field->key; field++) {
        json_object_set_new(properties, field->key, schema_export(field));
        if (field->required)
            json_array_append_new(required, json_string(field->key));
    }
    json_put(out, "properties", properties);
    if (json_array_size(required))
        json_object_set(out, "required", required);
    json_decref(required);
    json_put(out, "additionalProperties", json_false());
}

json_t *schema_export(const struct schema *schema) {
    static const char *const words[][2] = {
        [SCHEMA_OBJECT] = {"object", "maxProperties"},
        [SCHEMA_MAP] = {"object", "maxProperties"},
        [SCHEMA_LIST] = {"array", "maxItems"},
        [SCHEMA_TEXT] = {"string", "maxLength"},
        [SCHEMA_INTEGER] = {"integer", "maximum"},
        [SCHEMA_BOOLEAN] = {"boolean", NULL},
        [SCHEMA_ANY] = {NULL, NULL},
    };
    json_t *out = json_pack("{ss*}", "type", words[schema->type][0]);
    if (schema->type == SCHEMA_INTEGER)
        json_put(out, "minimum", json_integer(schema->min));
    if (schema->max)
        json_put(out, words[schema->type][1], json_integer(schema->max));
    if (schema->choices)
        json_put(out, "enum", json_array());
    for (const char *const *choice = schema->choices; choice && *choice; choice++)
        json_array_append_new(json_object_get(out, "enum"), json_string(*choice));
    if (schema->fields)
        add_fields(out, schema->fields);
    if (schema->item)
        json_put(out, schema->type == SCHEMA_MAP ? "additionalProperties" : "items",
                 schema_export(schema->item));
    return out;
}
