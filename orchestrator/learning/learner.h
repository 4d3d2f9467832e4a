/* Writes the tightest policy that allows what sessions did. It starts from the policy in force, and
 * replaces the hosts, the kinds of file and the rules that allow. Rules that flag, hold or refuse a
 * request stay where they are. Blocks. */
#pragma once
#include "identity/policy/policy.h"

/* `sessions` is an array of {id}. The result is {policy, sessions}, the latter being their number.
 */
json_t *learner_run(int sessions_fd, const json_t *sessions, const struct policy *policy,
                    struct error *err);
