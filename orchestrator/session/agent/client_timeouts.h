/* Ends a session that its agent has left: when no command has come within the idle limit, when the
 * last client has closed, or when the last client's connection dropped and none came back. None of
 * this happens while a person has control, whose work would be lost. */
#pragma once
#include "orchestrator/session/browser/dialogs.h"
#include "orchestrator/session/network/approvals.h"
#include "orchestrator/session/operator/handoff.h"

struct client_timeouts;
extern const struct part client_timeouts_part;
extern const struct command_handler client_timeouts_commands;

struct client_timeouts *client_timeouts_new(struct session *session, struct server_channel *server,
                                            struct dialogs *dialogs, struct approvals *approvals,
                                            struct handoff *handoff);

void client_timeouts_note_activity(struct client_timeouts *timeouts);
/* These are for the clients that keep a session alive, which extensions and discovery requests do
 * not. */
void client_timeouts_note_arrival(struct client_timeouts *timeouts);
void client_timeouts_note_departure(struct client_timeouts *timeouts, bool was_clean,
                                    bool was_for_page);
/* Whether the session would be left to end if one more such client went. */
bool client_timeouts_is_last(const struct client_timeouts *timeouts);
