/* Makes the catalog's rows of sessions from their folders and the audit log. Blocks. */
#pragma once
#include "orchestrator/data/audit_replay.h"
#include "orchestrator/data/catalog/catalog.h"

bool reindex_was_used(int live_fd, const char *id); /* the log in live/ID is not empty */

/* Gives a row to each used folder in live/ that lacks one. Its record is "reconstructed": it has
 * what the log's first entry says, and no policy. */
bool reindex_live(struct catalog *catalog, int live_fd, struct error *err);
/* Gives a sealed row to each folder in sessions/ and each erased session that lacks one, and sets
 * the holds and erasures of all rows. Adds to the array `unreadable` the folders that it left out.
 */
bool reindex_sealed(struct catalog *catalog, int sessions_fd, const struct audit_replay *history,
                    json_t *unreadable, struct error *err);
/* The part of that which says which timestamps are missing, and which came late. */
bool reindex_stamps(struct catalog *catalog, const struct audit_replay *history, struct error *err);
