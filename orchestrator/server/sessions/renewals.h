/* What becomes of the stored cookies that a site has replaced in a session that only reads its
 * profile (session/rotation.h). The session's agent may have logged out, or in as someone else, so
 * only the next token of a stored series (identity/cookies/cookie.h) goes into the profile. The
 * others are offered to an admin, as a version of the profile whose name has
 * PROFILE_FOLDER_OFFER_SUFFIX. */
#pragma once
#include "orchestrator/server/sessions/sessions.h"

/* Both may add to the session's jobs. */
void renewals_receive(struct live *live, const json_t *note);
void renewals_finish(struct live *live); /* once the session no longer holds a lease */

/* Whether a session that is to start with these terms should wait for a token on its way. */
bool renewals_worth_waiting(const struct server *server, const json_t *terms,
                            int64_t since_steady_ms);
