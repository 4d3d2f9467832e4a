/* Writes a table as a JSON Schema, so that editors can check what Vitrine checks. */
#pragma once
#include "base/schema.h"

json_t *schema_export(const struct schema *schema); /* the `check` functions are not in it */
