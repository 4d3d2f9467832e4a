/* Which extensions an identity may have: none whose permissions would get round its policy. */
#pragma once
#include "identity/policy/policy.h"

#define EXTENSION_MAX_PACKED ((size_t)64 << 20)
#define EXTENSION_MAX_COUNT 6 /* for one identity */

/* `extensions` is a list of {name, permissions}, or NULL. */
bool extension_rules_check(const struct policy *policy, const json_t *extensions,
                           struct error *err);
