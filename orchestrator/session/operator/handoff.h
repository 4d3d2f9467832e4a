/* Vitrine.requestHandoff: a client asks for a person, and gets its reply once one has taken control
 * and handed it back. */
#pragma once
#include "orchestrator/session/core/command_handler.h"
#include "orchestrator/session/core/parts.h"

struct handoff;
extern const struct part handoff_part;
extern const struct command_handler handoff_commands;

struct handoff_events {
    void (*on_changed)(void *user); /* a request was made, or withdrawn */
};

struct handoff *handoff_new(struct session *session);
void handoff_subscribe(struct handoff *handoff, const struct handoff_events *events, void *user);

json_t *handoff_pending(const struct handoff *handoff); /* {reason, since} or NULL; borrowed */
/* The person with this key has handed control back, which answers any request. */
void handoff_complete(struct handoff *handoff, const char *key);
void handoff_note_client_left(struct handoff *handoff, const struct cdp_client *client);
