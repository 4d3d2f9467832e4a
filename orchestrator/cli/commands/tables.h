/* Every command of `vitrine`. The man page and the completions are made from these tables too. */
#pragma once
#include "orchestrator/cli/command.h"

extern const struct command *const command_tables[]; /* in the order of --help; ends with NULL */
