/* What other commands share with `vitrine session`. */
#pragma once
#include "orchestrator/cli/command.h"

// clang-format off
#define SESSION_FLAGS \
    {"identity", "NAME", .help = "whose policy the session gets"}, \
    {"timeout", "SECONDS", .help = "end the session after this long"}, \
    {"metadata", "NAME=VALUE", "add to the session's userMetadata", .repeats = true}, \
    {"read-only", .help = "start from a copy of the profile, and save nothing"}, \
    {"context", "ID", .help = "use this profile of the identity; a copy, unless with --persist"}, \
    {"persist", .help = "save the profile named by --context"}
// clang-format on

/* By those flags. */
json_t *sessions_cli_create(struct invocation *call, bool keep_alive, struct error *err);
json_t *sessions_cli_end(const char *id, struct error *err); /* returns once it is sealed */
