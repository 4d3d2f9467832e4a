/* The host's side of the tools: it logs each call with the agent's intent, applies scripts.allow,
 * and tells vitrine-tools what the policy and people have done. */
#pragma once
#include "orchestrator/session/agent/clients.h"

struct tool_commands;
extern const struct part tool_commands_part;
extern const struct command_handler tool_commands_handler;

struct tool_commands *tool_commands_new(struct session *session, struct clients *clients);
