#include "base/schema_struct.h"
#include "tests/support/unit.h"

enum colour { RED, GREEN };

struct part {
    const char *name;
    int size;
};

struct sample {
    bool flag, has_flag;
    int small;
    int64_t large;
    enum colour colour;
    const char *pointer;
    char array[4];
    const json_t *raw;
    struct part inner;
    struct text_list words;
    struct text_map labels;
    struct {
        const struct part *items;
        size_t count;
    } parts;
};

#define INTO(member) .into = SCHEMA_MEMBER(struct sample, member)
#define ITEMS(member) .into = SCHEMA_ITEMS(struct sample, member)

static const char *const colours[] = {"red", "green", NULL};
static const struct schema part_fields[] = {
    {"size", SCHEMA_INTEGER, .max = 9, .into = SCHEMA_MEMBER(struct part, size), .fallback = 7},
    {0},
};
static const struct schema part_item = {.type = SCHEMA_OBJECT, .fields = part_fields};
static const struct schema text_item = {.type = SCHEMA_TEXT};

static const struct schema plain_fields[] = {
    {"flag", SCHEMA_BOOLEAN, INTO(flag), .fallback = true,
     .given = SCHEMA_MEMBER(struct sample, has_flag)},
    {"small", SCHEMA_INTEGER, INTO(small), .min = -9, .max = 9, .fallback = -1},
    {"large", SCHEMA_INTEGER, INTO(large), .max = INT64_MAX},
    {"colour", SCHEMA_TEXT, INTO(colour), .choices = colours, .fallback = GREEN},
    {"pointer", SCHEMA_TEXT, INTO(pointer), .fallback_text = "none"},
    {"array", SCHEMA_TEXT, INTO(array)},
    {"raw", SCHEMA_ANY, INTO(raw)},
    {"inner", SCHEMA_OBJECT, INTO(inner), .fields = part_fields},
    {0},
};
static const struct schema plain = {.type = SCHEMA_OBJECT, .fields = plain_fields};

static const struct schema all_fields[] = {
    {"plain", SCHEMA_OBJECT, .fields = plain_fields},
    {"words", SCHEMA_LIST, ITEMS(words), .item = &text_item},
    {"labels", SCHEMA_MAP, ITEMS(labels), .item = &text_item},
    {"parts", SCHEMA_MAP, ITEMS(parts), .item = &part_item},
    {0},
};
static const struct schema all = {.type = SCHEMA_OBJECT, .fields = all_fields};

Test(schema_struct, what_is_absent_or_of_another_type_gets_its_default) {
    json_auto_t *document = unit_json("{'plain': {'small': '3', 'colour': 'blue'}, 'words': {}}");
    struct sample sample;
    schema_fill(&all, document, &sample);
    cr_assert(sample.flag && !sample.has_flag && sample.small == -1 && sample.colour == GREEN);
    cr_assert_str_eq(sample.pointer, "none");
    cr_assert(!sample.array[0] && !sample.raw && sample.inner.size == 7);
    cr_assert(!sample.words.items && !sample.labels.items && !sample.parts.count);
}

Test(schema_struct, lists_and_maps_keep_their_order_and_an_empty_one_is_not_absent) {
    json_auto_t *document =
        unit_json("{'plain': {'array': 'too long'}, 'words': [], 'labels': {'b': '1', 'a': '2'},"
                  " 'parts': {'x': {'size': 2}, 'y': {}}}");
    struct sample sample;
    schema_fill(&all, document, &sample);
    cr_assert_str_eq(sample.array, "too");
    cr_assert(sample.words.items && !sample.words.count && sample.labels.count == 2);
    cr_assert_str_eq(sample.labels.items[1].name, "a");
    cr_assert_str_eq(sample.labels.items[1].value, "2");
    cr_assert_str_eq(sample.parts.items[1].name, "y");
    cr_assert(sample.parts.items[0].size == 2 && sample.parts.items[1].size == 7);
    schema_clear(&all, &sample);
    cr_assert_null(sample.parts.items);
}

Test(schema_struct, a_dump_gives_back_the_document_that_filled_the_struct) {
    json_auto_t *document =
        unit_json("{'flag': false, 'small': -5, 'large': 5000000000, 'colour': 'red',"
                  " 'pointer': 'p', 'array': 'abc', 'raw': [1], 'inner': {'size': 3}}");
    struct sample sample;
    struct error err;
    cr_assert(schema_check(&plain, document, &err), "%s", err.message);
    schema_fill(&plain, document, &sample);
    json_auto_t *dumped = schema_dump(&plain, &sample);
    cr_assert(json_equal(dumped, document));
}
