/* What other commands share with `vitrine export`. */
#pragma once
#include "base/json.h"

bool evidence_cli_can_write(const char *path, struct error *err);
/* The file appears whole or not at all. "-" is standard output. */
bool evidence_cli_export(const json_t *ids, const char *path, struct error *err);
