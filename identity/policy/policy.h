/* An identity's policy is a JSON document; docs/policy.md is its reference. */
#pragma once
#include "base/schema.h"

#define POLICY_TIMEOUT_SECONDS 900
#define POLICY_IDLE_SECONDS 300
#define POLICY_APPROVAL_SECONDS 300
#define POLICY_MAX_SECONDS 604800
#define POLICY_MAX_SECRETS 256

/* Refuses the whole policy for any mistake. Rewrites hosts and choices to their canonical form, so
 * readers of a checked policy compare them as they are. Call proxy_take_credentials first. */
bool policy_check(json_t *policy, struct error *err);

json_t *policy_schema(void);

/* The `default` identity, as it is until an operator replaces it. */
json_t *policy_default(void);

/* What has to be fixed when the browser starts, with the defaults filled in. Browsers with equal
 * launch settings are interchangeable. `viewport` overrides the policy's, and may be NULL. */
json_t *policy_launch_settings(const json_t *policy, const json_t *viewport);

extern const struct schema policy_viewport_fields[];
