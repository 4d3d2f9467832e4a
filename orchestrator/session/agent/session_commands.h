/* Answers the commands by which a client asks about the session, adds a note to its log or ends it.
 */
#pragma once
#include "orchestrator/session/browser/refusals.h"
#include "orchestrator/session/core/usage.h"

struct session_commands;
extern const struct part session_commands_part;
extern const struct command_handler session_commands_handler;

struct session_commands *session_commands_new(struct session *session, struct usage *usage,
                                              const struct refusals *refusals);
