/* Wakes the rules that have `after`. The first response from such a host waits in the browser until
 * the rule is in force, so no page can have read it sooner. */
#pragma once
#include "orchestrator/session/network/session_gate.h"

struct rule_waker;
extern const struct part rule_waker_part;
extern const struct request_handler rule_waker_requests;

struct rule_waker *rule_waker_new(struct session *session, struct tabs *tabs,
                                  const struct request_policy *policy, struct session_gate *gate);
