/* What other commands share with `vitrine identity`. */
#pragma once
#include "base/json.h"

/* The policy as the file has it, credentials included, once it has passed the checks. */
json_t *identities_cli_read_policy(const char *path, struct error *err);
