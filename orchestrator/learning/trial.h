/* Says what a policy would have refused of what sessions did. Blocks. */
#pragma once
#include "identity/policy/policy.h"

#define TRIAL_MAX_LISTED 20 /* different refusals of one session; further ones are only counted */
#define TRIAL_MAX_SESSIONS_LISTED 200

/* `sessions` is an array of {id, createdAt}. The result is {sessions, requests, approvals,
 * refusals, sessionsRefused, results}, and each of the results is {id, createdAt, count, refusals},
 * with a {seq, ms, what, rule, count} for each different refusal. */
json_t *trial_run(int sessions_fd, const json_t *sessions, const struct policy *policy,
                  struct error *err);
