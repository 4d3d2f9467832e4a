/* Requests that wait, paused inside the browser, for a person to approve them. Anything but an
 * approval in time is a denial. */
#pragma once
#include "orchestrator/session/session.h"

#define APPROVALS_MAX 16
#define APPROVALS_MAX_BYTES ((size_t)128 << 20)
#define APPROVAL_BODY_LIMIT ((size_t)32 << 10) /* of what is shown */

struct approvals *approvals_new(struct session *session);
void approvals_free(struct approvals *approvals);

/* `paused` is the parameters of Fetch.requestPaused, which took `size` bytes. */
void approvals_ask(struct approvals *approvals, json_t *paused, size_t size, int rule);
void approvals_decide(struct approvals *approvals,
                      const json_t *note); /* {ask, id, decision, reason, key} */
void approvals_event(struct approvals *approvals,
                     const struct cdp_message *event); /* a page may give up */
json_t *approvals_list(const struct approvals *approvals);
bool approvals_waiting(const struct approvals *approvals);
void approvals_stop(struct approvals *approvals);
