/* Runs the commands by which clients read, write and clear cookies, under the rules of stand_ins.h.
 * Each waits for a reading of the browser's cookies, since a site may just have set one, and they
 * run in the order in which they came. */
#pragma once
#include "orchestrator/session/session.h"

struct cookie_commands *cookie_commands_new(struct jar *jar);
void cookie_commands_free(struct cookie_commands *commands);

bool cookie_commands_claim(const struct cdp_command *command);
/* For a command that was claimed. Replies to `ticket`, now or later. */
void cookie_commands_run(struct jar *jar, const struct cdp_command *command,
                         struct cdp_ticket *ticket);
bool cookie_commands_mask(const char *method); /* its result has stand-ins already */
/* Sees each event on its way to a client, to learn which host a response will be supplied for. */
void cookie_commands_note_event(struct jar *jar, const struct cdp_message *event);
