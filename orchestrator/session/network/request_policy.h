/* Holds each request against the policy's `requests`, and each page against the session's
 * allowedDomains. It refuses a request that it cannot read. */
#pragma once
#include "identity/requests/request_rules.h"
#include "orchestrator/session/browser/interceptor.h"
#include "orchestrator/session/browser/tabs.h"
#include "orchestrator/session/core/flags.h"

struct request_policy;
extern const struct part request_policy_part;
extern const struct request_handler request_policy_requests;

struct request_policy *request_policy_new(struct session *session, struct tabs *tabs,
                                          struct flags *flags);
/* NULL until the session runs. */
struct request_rules *request_policy_rules(const struct request_policy *policy);
