/* The calls of the authorization code flow. `oidc` is the setting. Nothing is cached, so a new key
 * of the provider's counts at once. Blocks. */
#pragma once
#include "base/json.h"

/* `flow` is {redirectUri, state, nonce, verifier}. The result is {url}, to which the browser goes.
 */
json_t *provider_begin(const json_t *oidc, const json_t *flow, struct error *err);
/* `flow` also has the `code`. The result is {name, subject, groups}. */
json_t *provider_finish(const json_t *oidc, const json_t *flow, struct error *err);
