/* What other commands share with `vitrine session`. */
#pragma once
#include "orchestrator/cli/command.h"

/* By the flags --identity, --timeout and --metadata, where the command has them. */
json_t *sessions_cli_create(struct invocation *call, bool keep_alive, struct error *err);
json_t *sessions_cli_end(const char *id, struct error *err); /* returns once it is sealed */
