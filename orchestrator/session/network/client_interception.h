/* A client's own use of the Fetch domain. The host refuses what would get around the policy, and
 * logs each response that a client supplies. */
#pragma once
#include "orchestrator/session/browser/refusals.h"
#include "orchestrator/session/network/request_log.h"

struct client_interception;
extern const struct part client_interception_part;
extern const struct command_handler client_interception_commands;

struct client_interception *client_interception_new(struct session *session,
                                                    struct request_log *log,
                                                    struct refusals *refusals);
