/* Logs each request with its method, URL and status, and flags responses that a client supplied. */
#pragma once
#include "orchestrator/session/session.h"

struct traffic *traffic_new(struct session *session);
void traffic_free(struct traffic *traffic);

void traffic_attach(struct traffic *traffic, const char *cdp_session);
void traffic_event(struct traffic *traffic, int tab,
                   const struct cdp_message *event);                       /* the host's */
void traffic_note_logged(struct traffic *traffic, const char *network_id); /* as blocked, already */
/* After authorship_note_form: the browser may have told of that form's request first. */
void traffic_note_form(struct traffic *traffic, int tab);
/* Takes `fields`, which have a verdict. `network_id` may be NULL. */
void traffic_log_refusal(struct traffic *traffic, const char *network_id, json_t *fields);
void traffic_flush(struct traffic *traffic); /* logs those that got no answer */

void traffic_note_paused(struct traffic *traffic, const struct cdp_message *event); /* a client's */
/* For a client's answer to a paused request that is refused, which fails the request. */
void traffic_note_refused(struct traffic *traffic, const char *fetch_id, const char *reason);
/* For a client's answer to a paused request. False if it supplies a response that cannot be logged.
 */
bool traffic_note_command(struct traffic *traffic, const struct cdp_command *command,
                          const char *key);
