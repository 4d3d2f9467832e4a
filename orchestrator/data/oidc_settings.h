/* The setting `oidc`: the company's OpenID provider, and the role that each of its groups gets.
 * docs/sign-in.md describes it. No I/O. */
#pragma once
#include "base/json.h"

bool oidc_settings_check(json_t *value,
                         struct error *err); /* a schema's `check`; fills in defaults */
bool oidc_settings_check_url(json_t *value, struct error *err); /* HTTPS, or HTTP to loopback */

/* {role, identities, groups} for a member of the array `groups`, or NULL if no rule names any. The
 * first rule that fits gives the role, and the later ones with that role add their identities. The
 * result's `groups` are those that counted. */
json_t *oidc_settings_grant(const json_t *oidc, const json_t *groups);
