/* A discovery request (/json/list and its kin) is a client that sends one command, so the rules,
 * the log and a takeover apply to it as to any other. The server gives the errand as {method,
 * params}.
 */
#pragma once
#include "orchestrator/session/session.h"

void errand_run(const json_t *errand, struct cdp_client *client);
/* Turns a message for that client into the note "answer": {result}, or {kind, message}. The result
 * of Target.getTargets is the list of those that a client may attach to, the tab on show first.
 * NULL for an event. */
json_t *errand_answer(const struct session *session, const json_t *errand, const struct span *parts,
                      size_t count);
