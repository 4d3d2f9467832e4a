/* Every session of the fleet, on every node. records/ID.json in the bucket is the truth about a
 * session (records.h), and each node's catalog follows it. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"

/* Blocks. After peers_start, and before sessions are taken up again. */
bool archive_start(struct fleet *fleet, struct error *err);
size_t archive_count_unsent(const struct fleet *fleet);

/* The number of a new session's row, which is the same on every node; null without a fleet. */
json_t *archive_row_number(const struct fleet *fleet, const json_t *record);
/* Writes the first record of a session, which may not act until then. */
void archive_begin(struct fleet *fleet, const json_t *record,
                   void (*on_done)(struct server *server, const char *id,
                                   const struct error *failure));
/* The row of one of this node's sessions has changed. Accepts NULL. */
void archive_note_change(struct fleet *fleet, const char *id);

/* Makes the catalog's row of a session current: one that it lacks, or has as another node's and not
 * uploaded, is read from the bucket. `in_bucket` says that it is uploaded or erased, so that its
 * own node is not needed. `failure` is set only if nothing at all can be said of the session.
 * `on_done` fires once, never from inside this call. */
void archive_look_up(struct fleet *fleet, const char *id,
                     void (*on_done)(void *user, bool in_bucket, const struct error *failure),
                     void *user);
/* Reads the record from the bucket, whatever the catalog has. */
void archive_refresh(struct fleet *fleet, const char *id,
                     void (*on_done)(void *user, const struct error *failure), void *user);
/* archive_look_up from the catalog alone, so it never waits for the bucket. */
void archive_recall(struct fleet *fleet, const char *id,
                    void (*on_done)(void *user, bool in_bucket, const struct error *failure),
                    void *user);
/* archive_look_up for the array `ids`. It also waits a little for uploads that are still to come.
 */
void archive_look_up_all(struct fleet *fleet, const json_t *ids,
                         void (*on_done)(void *user, bool in_bucket, const struct error *failure),
                         void *user);
