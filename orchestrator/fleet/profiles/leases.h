/* Stored profiles in a fleet. The bucket has the truth (profile_head.h), and the local store is a
 * cache, which a claim brings up to date before the code of a single server uses it. A lease
 * belongs to the node: it is kept while a claim that writes, a live writer or an unsent version
 * needs it, and is never renewed. Among the node's own sessions, server/profiles.h decides.
 * Thread: the event loop. No callback comes from inside a call. */
#pragma once
#include "orchestrator/fleet/profiles/profile_head.h"
#include "orchestrator/server/sessions/sessions.h"

#define LEASES_SEND_MS 4000

/* Finds the leases that it had. Those that no session takes up are freed once the loop runs. */
bool leases_start(struct fleet *fleet, struct error *err);
size_t leases_unsent(const struct leases *leases);

struct profile_wish {
    bool writes;
    bool pins;       /* the store is used off the loop, so nothing replaces it until the drop */
    int64_t version; /* whose files are needed: a number, HEAD_LATEST or HEAD_NO_FILES */
};

struct claim;
/* Waits for a writer on another node as for one here. Whatever the outcome, the claim must be
 * dropped or sent, and not before `on_ready`. */
struct claim *leases_claim(struct leases *leases, const struct profile_folder *store,
                           struct profile_wish wish,
                           void (*on_ready)(void *user, const struct error *failure), void *user);
/* Whether a claim that was ready is for this, and still good. Accepts NULL. */
bool leases_cover(const struct claim *claim, const struct profile_folder *store, bool writes);
/* For a commit by the live writer; ready at once. NULL if the lease is lost. */
struct claim *leases_claim_held(struct leases *leases, const struct profile_folder *store);
void leases_drop(struct claim *claim); /* accepts NULL */

/* Takes `claim`, under which a version was made. Answers once that is in the bucket, or with
 * ERR_CONFLICT if the lease is lost, or after LEASES_SEND_MS with ERR_UNAVAILABLE, and goes on
 * trying. `last_of` is NULL, or the session that needs the lease no longer. */
void leases_send(struct claim *claim, const char *last_of,
                 void (*on_sent)(void *user, const struct error *failure), void *user);
/* Takes `claim`, and deletes the context. Only from the `on_ready` of one with HEAD_NO_FILES. */
void leases_erase(struct claim *claim, void (*on_done)(void *user, const struct error *failure),
                  void *user);
bool leases_lost(const struct profile_folder *store, struct error *err); /* returns false */

void leases_note_closing(struct leases *leases,
                         const struct profile_folder *store); /* of its writer */
/* Purges the identity's earlier generations, here and in the bucket. The present one is safe. */
void leases_forget(struct leases *leases, const char *identity);

/* For work on a profile that needs no lease: where it is now, and threads that may wait for it. */
struct profile_place leases_place(const struct leases *leases, const struct profile_folder *store);
struct purges *leases_purges(const struct leases *leases);
void leases_run(struct leases *leases, bool (*work)(void *user, struct error *err),
                void (*done)(void *user, const struct error *failure), void *user);
