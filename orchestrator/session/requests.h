/* Rules on single requests, which the gate cannot see inside TLS. They use the host's own
 * Fetch.enable on the browser, which slows every request that it pauses, so it is on only for
 * sessions that need it. */
#pragma once
#include "orchestrator/session/session.h"

struct requests *requests_new(struct session *session);
void requests_free(struct requests *requests);

/* Puts the rules in force, then opens the gate and tells the server that the session has started.
 */
void requests_start(struct requests *requests);
bool requests_event(struct requests *requests, const struct cdp_message *event);
bool requests_are_ruled(const struct requests *requests);

/* The ways on for a request that is paused. Only the first may write to the log. */
void requests_let_go(struct session *session,
                     const json_t *paused); /* with its secrets swapped in */
void requests_turn_away(struct session *session, const json_t *paused, const char *reason);
void requests_fail(struct session *session, const json_t *paused);
