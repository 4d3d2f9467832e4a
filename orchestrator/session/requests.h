/* The host's own Fetch.enable on the browser, which sees the inside of requests as the gate cannot.
 * Each paused request passes the rules, the rules on uploads, an approver and the swap of secrets,
 * in that order. Pausing slows a request, so a session without rules or secrets pauses only the
 * kinds that can have a body. */
#pragma once
#include "identity/requests/request_rules.h"
#include "orchestrator/session/session.h"

struct requests *requests_new(struct session *session);
void requests_free(struct requests *requests);

/* Puts the rules in force, then opens the gate and tells the server that the session has started.
 */
void requests_start(struct requests *requests);
bool requests_event(struct requests *requests, const struct cdp_message *event);
bool requests_are_ruled(const struct requests *requests); /* by more than the rules on uploads */
const struct request_rules *requests_rules(const struct requests *requests); /* NULL until then */

/* The ways on for a request that is paused. Only the first two may write to the log. */
void requests_let_go(struct session *session,
                     const json_t *paused); /* with its secrets swapped in */
void requests_refuse_response(struct session *session, const json_t *paused, const char *rule,
                              const char *reason);
void requests_turn_away(struct session *session, const json_t *paused, const char *reason);
void requests_fail(struct session *session, const json_t *paused);
