/* The server's side of stored profiles. The lease on one is held by the live session that writes
 * it, so it cannot go stale, and a restarted server finds it again with that session. Changes to
 * the store run one at a time, off the loop. */
#pragma once
#include "orchestrator/server/sessions.h"
#include "profiles/store.h"

#define PROFILES_POLL_MS 10

struct store profiles_store(const struct server *server, const char *identity, const char *context);
struct live *profiles_holder(const struct server *server, const char *identity,
                             const char *context);
/* Whether to look again in PROFILES_POLL_MS, as `holder` (which may be NULL) is about to let go. */
bool profiles_worth_waiting(const struct live *holder, bool writes, int64_t since_steady_ms);
bool profiles_held(const struct live *holder, struct error *err); /* the 409; returns false */

struct checkout {
    int jar_fd, site_fd; /* -1 where there is none */
};

/* Opens the latest version, and adds its keys to the "profile" of `terms`. */
bool profiles_check_out(struct server *server, json_t *terms, struct checkout *out,
                        struct error *err);
bool profiles_hand_over(struct server *server, const struct checkout *checkout, const char *id,
                        struct error *err);
void profiles_checkout_clear(struct checkout *checkout);

/* Makes a version of what the host has saved, if the session holds the lease. With `last`, it also
 * removes the handover files. `version` is 0 if there was nothing to store. */
void profiles_commit(struct server *server, struct live *live, bool last,
                     void (*on_done)(struct live *live, int64_t version,
                                     const struct error *failure));
void profiles_remove(struct server *server, const char *identity);
