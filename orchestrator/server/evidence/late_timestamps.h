/* Timestamps that the authority did not give in time for the seal. A bag never changes, so a late
 * one is for the bag's tag manifest, and is signed on its own. It is kept in the audit log and the
 * catalog, in a fleet also in the session's record, and an export puts it beside the bag.
 *
 * The catalog's stamp_json is {sha256} of the tag manifest while the timestamp is missing, and
 * {sha256, token, minisig} once it has come. It is NULL for every other session. */
#pragma once
#include "orchestrator/server/server.h"

#define LATE_TIMESTAMPS_MISSING \
    "(stamp_json IS NOT NULL AND stamp_json ->> 'token' IS NULL AND erasure_json IS NULL)"

void late_timestamps_start(
    struct server *server); /* asks for each, one at a time, until none is missing */
void late_timestamps_wake(struct server *server); /* after one more has gone missing */

/* The rows {id, stamp} of those among the array `ids` that have a late timestamp. */
void late_timestamps_find(struct server *server, const json_t *ids, catalog_done_fn *on_done,
                          void *user);
