/* A site takes a remember-me token (identity/cookies/cookie.h) that comes twice for a stolen one,
 * and ends the login. So when it replaces the token in one context, the others get the new one too.
 */
#pragma once
#include "orchestrator/session/jar_state.h"

/* A site has set `cookie` in some context, and the jar has not taken it yet. False if it must not,
 * because that token has a successor. */
bool series_follow(struct jar *jar, const char *identity, json_t *cookie);
/* Whether a page's request must wait for a reading, as another context may have used its token. */
bool series_is_shared(const struct jar *jar);
