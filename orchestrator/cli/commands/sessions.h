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
    {"rerun", "ID_OR_BUNDLE", .help = "answer every request from that session's archive"}, \
    {"persist", .help = "save the profile named by --context"}

#define FILTER_FLAGS \
    {"identity", "NAME", .help = "only this identity's"}, \
    {"key", "NAME", .help = "only those made with this key"}, \
    {"status", "STATUS", .help = "PENDING, RUNNING, COMPLETED, TIMED_OUT or ERROR"}, \
    {"since", "TIME", .help = "made at or after this date or time (UTC)"}, \
    {"until", "TIME", .help = "made up to this time, or the end of this date"}, \
    {"host", "HOST", .help = "sealed, having connected to this host"}, \
    {"text", "WORDS", .help = "sealed, with these words in one sentence of its log"}, \
    {"refused", .help = "sealed, with something refused"}, \
    {"flagged", .help = "with a flag from the monitor or a rule"}, \
    {"review", "STATE", .help = "pending (flagged, and not yet marked), fine or incident"}, \
    {"metadata", "NAME=VALUE", "with this in userMetadata", .repeats = true}
// clang-format on

/* Creates a session as SESSION_FLAGS ask. */
json_t *sessions_cli_create(struct invocation *call, bool keep_alive, struct error *err);
/* Creates a re-run of a session's id or bundle, with these options of POST /v1/sessions. */
json_t *sessions_cli_rerun(const char *source, json_t *options, struct error *err);
bool sessions_cli_is_bundle(const char *source);
json_t *sessions_cli_end(const char *id, struct error *err); /* returns once it is sealed */
/* The query that FILTER_FLAGS ask for, and one page of what it finds. */
json_t *sessions_cli_filter(const struct invocation *call);
json_t *sessions_cli_find(const json_t *query, struct error *err);
