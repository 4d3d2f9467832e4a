#include "base/schema_struct.h"

#include "base/memory.h"

#include <assert.h>

/* The layout that every STORED_ITEMS member has, whatever the type of its items. */
struct items {
    char *items;
    size_t count;
};

static int64_t number_of(const struct schema *row, const json_t *value) {
    if (row->type == SCHEMA_BOOLEAN && json_is_boolean(value))
        return json_is_true(value);
    if (row->type == SCHEMA_INTEGER && json_is_integer(value))
        return json_integer_value(value);
    for (int64_t i = 0; row->choices && row->choices[i]; i++)
        if (text_equals(json_string_value(value), row->choices[i]))
            return i;
    return row->fallback;
}

static void fill_item(const struct schema *item, const json_t *value, char *out,
                      size_t text_offset) {
    if (item->fields)
        schema_fill(item, value, out);
    else
        *(const char **)(out + text_offset) = json_string_value(value) ?: "";
}

static struct items read_items(const struct schema *row, const json_t *container) {
    if (row->type == SCHEMA_MAP ? !json_is_object(container) : !json_is_array(container))
        return (struct items){0};
    size_t size = row->into.size, index;
    size_t count = json_object_size(container) + json_array_size(container);
    struct items list = {memory_new((count + 1) * size), count};
    char *next = list.items;
    const char *name;
    json_t *value;
    json_array_foreach (container, index, value)
        fill_item(row->item, value, list.items + index * size, 0);
    json_object_foreach ((json_t *)container, name, value) {
        *(const char **)next = name;
        fill_item(row->item, value, next, offsetof(struct text_pair, value));
        next += size;
    }
    return list;
}

static void fill_member(const struct schema *row, const json_t *value, void *member) {
    const char *text = json_string_value(value) ?: row->fallback_text;
    struct items list;
    switch (row->into.storage) {
    case STORED_BOOL:
        *(bool *)member = number_of(row, value);
        break;
    case STORED_INT:
        *(int *)member = (int)number_of(row, value);
        break;
    case STORED_INT64:
        *(int64_t *)member = number_of(row, value);
        break;
    case STORED_POINTER:
        *(const char **)member = text;
        break;
    case STORED_CHARS:
        text_copy(member, row->into.size, text);
        break;
    case STORED_JSON:
        *(const json_t **)member = value;
        break;
    case STORED_ITEMS:
        list = read_items(row, value);
        memcpy(member, &list, sizeof list);
        break;
    case STORED_STRUCT:
        assert(row->fields); /* otherwise the member has a type that this module cannot fill */
        schema_fill(row, value, member);
        break;
    case STORED_NOWHERE:
        schema_fill(row, value, member);
        break;
    }
}

void schema_fill(const struct schema *schema, const json_t *document, void *out) {
    for (const struct schema *row = schema->fields; row && row->key; row++) {
        const json_t *value = json_object_get(document, row->key);
        if (row->given.storage == STORED_BOOL)
            *(bool *)((char *)out + row->given.offset) = value && !json_is_null(value);
        fill_member(row, value, (char *)out + row->into.offset);
    }
}

static void clear_items(const struct schema *row, void *member) {
    struct items list;
    memcpy(&list, member, sizeof list);
    for (size_t i = 0; i < list.count; i++)
        schema_clear(row->item, list.items + i * row->into.size);
    free(list.items);
    memset(member, 0, sizeof list);
}

void schema_clear(const struct schema *schema, void *filled) {
    for (const struct schema *row = schema->fields; row && row->key; row++) {
        void *member = (char *)filled + row->into.offset;
        if (row->into.storage == STORED_ITEMS)
            clear_items(row, member);
        else if (row->into.storage != STORED_JSON)
            schema_clear(row, member);
    }
}

static json_t *dump_text(const char *text) {
    return text && *text ? json_string(text) : NULL;
}

static json_t *dump_int(const struct schema *row, int value) {
    if (row->choices)
        return json_string(row->choices[value]);
    return json_integer(row->min < 0 ? (json_int_t)value : (json_int_t)(unsigned)value);
}

static json_t *dump_member(const struct schema *row, const void *member) {
    switch (row->into.storage) {
    case STORED_BOOL:
        return json_boolean(*(const bool *)member);
    case STORED_INT:
        return dump_int(row, *(const int *)member);
    case STORED_INT64:
        return json_integer(*(const int64_t *)member);
    case STORED_POINTER:
        return dump_text(*(const char *const *)member);
    case STORED_CHARS:
        return dump_text(member);
    case STORED_JSON:
        return json_incref(*(json_t *const *)member);
    default:
        assert(row->into.storage != STORED_ITEMS);
        return row->fields ? schema_dump(row, member) : NULL;
    }
}

json_t *schema_dump(const struct schema *schema, const void *filled) {
    json_t *document = json_object();
    for (const struct schema *row = schema->fields; row->key; row++) {
        const char *start = filled;
        if (row->given.storage != STORED_BOOL || *(const bool *)(start + row->given.offset))
            json_object_set_new(document, row->key, dump_member(row, start + row->into.offset));
    }
    return document;
}
