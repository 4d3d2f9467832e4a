/* What the identity's policy adds to the method rules: commands that it refuses, and what it keeps
 * from clients in events and replies. */
#pragma once
#include "orchestrator/session/session.h"

bool guard_admit(struct session *session, const struct cdp_command *command, struct error *err);
/* As the relay's `filter` hook. What cannot be cleaned is withheld. */
bool guard_filter(struct session *session, const char *method, struct cdp_message *message,
                  struct bytes *scratch);
/* Whether the command has the client supply or change a response, or its source. */
bool guard_supplies_response(const struct cdp_command *command);
