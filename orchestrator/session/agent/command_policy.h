/* Keeps the identity's credentials from clients: it takes the values of cookies and secrets out of
 * events and replies, and refuses the commands whose output it could not clean. */
#pragma once
#include "orchestrator/session/core/command_handler.h"

extern const struct command_handler command_policy_commands; /* its `user` is the session */
