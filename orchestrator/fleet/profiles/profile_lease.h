/* Taking, using and freeing the lease on one profile. Blocks; for one thread at a time.
 *
 * From before a lease is asked for until it is known to be free, the data folder's leases/ has a
 * marker: {"formatVersion": 1, "identity", "context", "generation", "token", "base"}. The store
 * equals the head when the lease is taken, so under a marker whose token the head has, every later
 * version in the store is one that waits to be sent. */
#pragma once
#include "orchestrator/fleet/profiles/profile_head.h"
#include "orchestrator/fleet/profiles/purges.h"

struct profile_lease {
    struct profile_place place;
    struct purges *purges;
    int markers_fd;
    struct signed_document head;
    char token[25]; /* "" without a marker */
    bool confirmed; /* the head has been seen with it */
    int64_t base;   /* the latest version at that time */
};

/* Fills in what a marker holds. */
bool profile_lease_load(struct profile_lease *holding, const char *marker, struct error *err);
json_t *profile_lease_lease(const struct profile_lease *holding,
                            const char *token); /* without a session */

/* Replaces the lease that `head` shows, if any; the store must be level with `head`. If another
 * node was faster, this succeeds without a token. After a failure there may be one. */
bool profile_lease_take(struct profile_lease *holding, struct error *err);

/* Sets the head's lease to `lease`, or frees it for NULL, and with `upload` adds the store's new
 * versions in the same write. If the lease is no longer this node's, it succeeds and leaves no
 * token; *dropped then tells whether a version never arrived. */
bool profile_lease_push(struct profile_lease *holding, const json_t *lease, bool upload,
                        bool *dropped, struct error *err);

bool profile_lease_erase(struct profile_lease *holding,
                         struct error *err); /* the context, and the lease */
/* Removes the local copy. With a token, the identity must have been deleted. */
bool profile_lease_abandon(struct profile_lease *holding, struct error *err);
