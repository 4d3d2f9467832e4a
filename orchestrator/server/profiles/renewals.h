/* What becomes of the stored cookies that a site replaces in a session which only reads its
 * profile. The session's agent may have logged out, or in as someone else, so only the next token
 * of a stored series (identity/cookies/cookie.h) goes into the profile. The other cookies are
 * offered to an admin, as a version of the profile whose name has PROFILE_FOLDER_OFFER_SUFFIX.
 * Thread: the event loop. No event fires from inside a call. */
#pragma once
#include "orchestrator/server/profiles/profile_table.h"
#include "orchestrator/server/profiles/profiles.h"
#include "orchestrator/server/profiles/saves.h"

struct renewals_events {
    /* It has a `version` or a `failure`. */
    void (*on_saved)(void *user, enum save_reason reason, int64_t version, const char *failure);
    void (*on_idle)(void *user); /* the use's `is_renewing` has fallen; may free the renewals */
};

/* For the session with this `use`. Keeps its arguments. */
struct renewals *renewals_new(struct profiles *profiles, struct profile_use *use,
                              const struct renewals_events *events, void *user);
void renewals_free(struct renewals *renewals); /* not while it is renewing */

void renewals_receive(struct renewals *renewals, const json_t *message); /* MESSAGE_ROTATED */
/* Stores what is left, once the session is neither a writer nor renewing. */
void renewals_finish(struct renewals *renewals);
