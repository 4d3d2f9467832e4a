/* The saves of a session's profile, on their way into its action log. The server makes them, so it
 * tells the host of each, and gives the seal them all for those that the host did not live to log.
 * Thread: the event loop, but for saves_find. */
#pragma once
#include "orchestrator/server/sessions/sessions.h"
#include "profiles/profile_folder.h"

/* The fields of a profile.save entry. Without a `failure` it has `version`. */
json_t *saves_describe(const char *context, const char *reason, int64_t version,
                       const char *failure);
void saves_add(struct live *live, json_t *save); /* takes `save` */

/* The versions that name `session`, in its context and among that context's offers, oldest first.
 * A server that was killed may have left no other trace of them. Blocks. */
json_t *saves_find(const struct profile_folder *store, const char *session);
/* Puts those into the session's record and its list, with a failure that the record has. */
void saves_recover(struct live *live, const json_t *found);
