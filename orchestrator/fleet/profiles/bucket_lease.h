/* Taking, using and freeing the lease on one profile. Blocks; for one thread at a time.
 *
 * From before a lease is asked for until it is known to be free, the data folder's leases/ has a
 * marker: {"formatVersion": 1, "identity", "context", "generation", "token", "base"}. The folder
 * equals the head when the lease is taken, so under a marker whose token the head has, every later
 * version in the folder is one that waits to be sent. */
#pragma once
#include "orchestrator/fleet/profiles/profile_head.h"

#define LEASE_TOKEN_SIZE 25

struct bucket_lease {
    struct profile_place place;
    int markers_fd;
    struct signed_document head;
    char token[LEASE_TOKEN_SIZE]; /* "" without a marker */
    bool confirmed;               /* the head has been seen with it */
    int64_t base;                 /* the latest version at that time */
};

/* Fills in what a marker holds. */
bool bucket_lease_load(struct bucket_lease *lease, const char *marker, struct error *err);
/* The "lease" of a head that this node holds with `token`, without a session. */
json_t *bucket_lease_describe(const struct bucket_lease *lease, const char *token);

/* Replaces the lease that `head` shows, if any; the folder must be level with `head`. If another
 * node was faster, this succeeds without a token. After a failure there may be one. */
bool bucket_lease_take(struct bucket_lease *lease, struct error *err);

/* Sets the head's lease to `wanted`, or frees it for NULL, and with `upload` adds the folder's new
 * versions in the same write. If the lease is no longer this node's, it succeeds and leaves no
 * token; *dropped then tells whether a version never arrived. */
bool bucket_lease_push(struct bucket_lease *lease, const json_t *wanted, bool upload, bool *dropped,
                       struct error *err);

/* Deletes the context, and frees the lease with it. */
bool bucket_lease_erase(struct bucket_lease *lease, struct error *err);
/* Removes the local copy. With a token, the identity must have been deleted. */
bool bucket_lease_abandon(struct bucket_lease *lease, struct error *err);
