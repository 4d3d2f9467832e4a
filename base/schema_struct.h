/* Fills a C struct from a JSON document, by the table that checked the document. A row names its
 * member, and the member's C type decides how the value is stored:
 *
 *   {"pool", SCHEMA_INTEGER, .max = 1000, .into = SCHEMA_MEMBER(struct settings, pool), .fallback =
 * 2}
 *
 *   SCHEMA_BOOLEAN    bool
 *   SCHEMA_INTEGER    int, unsigned or int64_t
 *   SCHEMA_TEXT       const char * or a char array; with `choices`, also an enum in their order
 *   SCHEMA_OBJECT     a struct, of which its `fields` name members. Without `into`, its `fields`
 *                     name members of the same struct as the rows beside it.
 *   SCHEMA_LIST       {items, count}: a struct text_list, or items that are the objects' structs
 *   SCHEMA_MAP        the same: a struct text_map, or structs that begin with `const char *name`
 *   any type          const json_t *
 *
 * A key that is absent, or has a value of another type, gives its default. The `items` of a list
 * are NULL only if the list is absent. */
#pragma once
#include "base/schema.h"
#include "base/text.h"

// clang-format off
#define SCHEMA_MEMBER(type, member)                          \
    {_Generic(&((type *)0)->member,                          \
              bool *: STORED_BOOL,                           \
              int *: STORED_INT,                             \
              unsigned *: STORED_INT,                        \
              int64_t *: STORED_INT64,                       \
              const char **: STORED_POINTER,                 \
              char (*)[]: STORED_CHARS,                      \
              const json_t **: STORED_JSON,                  \
              default: STORED_STRUCT),                       \
     offsetof(type, member), sizeof(__typeof__(((type *)0)->member))}

#define SCHEMA_ITEMS(type, member) \
    {STORED_ITEMS, offsetof(type, member), sizeof *((type *)0)->member.items}
// clang-format on

/* `schema` is an object's. The struct borrows from `document`, which may be NULL and must not
 * change while the struct is in use. Members that no row names are left alone. */
void schema_fill(const struct schema *schema, const json_t *document, void *out);
void schema_clear(const struct schema *schema, void *filled); /* frees the lists */

/* The way back, for a table without lists or maps. Texts that are NULL or empty are left out. */
json_t *schema_dump(const struct schema *schema, const void *filled);
