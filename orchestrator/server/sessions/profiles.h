/* The server's side of stored profiles. The lease on one is held by the live session that writes
 * it, so it cannot go stale, and a restarted server finds it again with that session. Changes to
 * the store run one at a time, off the loop. In a fleet, fleet/leases.h comes before all this. */
#pragma once
#include "orchestrator/server/sessions/sessions.h"
#include "profiles/profile_folder.h"

#define PROFILES_POLL_MS 10
#define PROFILES_CLOSING_LIMIT_MS 90000

struct profile_folder profiles_store(const struct server *server, const char *identity,
                                     const char *context);
struct live *profiles_holder(const struct server *server, const char *identity,
                             const char *context);
/* Whether to look again in PROFILES_POLL_MS, as `holder` (which may be NULL) is about to let go. */
bool profiles_worth_waiting(const struct live *holder, bool writes, int64_t since_steady_ms);
bool profiles_held(const struct live *holder, struct error *err); /* the 409; returns false */
bool profiles_held_by(const struct profile_folder *store, const char *session, const char *key,
                      struct error *err);
void profiles_note_closing(struct server *server, const struct live *live);

/* Opens the latest version's jar, if there is one, and adds its key to the "profile" of `terms`.
 * Site data has to be there before the browser starts, so it goes into the launch settings. */
bool profiles_check_out(struct server *server, json_t *terms, int *jar_fd, struct error *err);
bool profiles_hand_over_jar(const struct server *server, int jar_fd, const char *id,
                            struct error *err);
bool profiles_hand_over_site(const struct server *server, const json_t *launch, int folder,
                             struct error *err);
/* These launch settings with the latest version of the profile that they name. NULL if that has no
 * site data, or is about to be replaced. */
json_t *profiles_next_launch(const struct server *server, const json_t *launch);

/* Makes a version of what the host has saved, if the session holds the lease. With `last`, it also
 * removes the handover files. `version` is 0 if there was nothing to store. `live` must last
 * until `on_done`. */
void profiles_commit(struct server *server, struct live *live, bool last,
                     void (*on_done)(struct live *live, int64_t version,
                                     const struct error *failure));
void profiles_remove(struct server *server, const char *identity);
void profiles_edited(struct server *server); /* one of server->profile_edits has finished */
