/* The fleet's sessions in this node's catalog, through a connection of the archive's own. Blocks;
 * for any thread but the loop, after start-up.
 *
 * The table `archive` has a row for each session that has a record, or is owed one:
 *   own       it ran on this data folder      stored   its files are in the bucket
 *   lost      it is not, and its node is gone
 *   owed      this node has work to finish for it (settling.h)
 *   cached_bytes, used_ms   while sessions/ID is a copy that may be dropped
 * The table `progress` holds numbers by name. */
#pragma once
#include "orchestrator/s3/signed_document.h"

struct session_index *session_index_new(struct fleet *fleet, struct error *err);

/* As catalog_run_now and catalog_do_now. A power cut may undo them until catalog_flush. */
json_t *session_index_run(const struct fleet *fleet, const char *sql, json_t *parameters,
                          struct error *err);
bool session_index_do(const struct fleet *fleet, const char *sql, json_t *parameters,
                      struct error *err);
json_t *session_index_row(const struct fleet *fleet, const char *sql, const char *id,
                          struct error *err); /* the first, or {} */
/* Between these, no other thread changes the archive's rows. */
void session_index_lock(const struct fleet *fleet);
void session_index_unlock(const struct fleet *fleet);

bool session_index_get_progress(const struct fleet *fleet, const char *name, int64_t *value,
                                struct error *err); /* 0 at first */
bool session_index_set_progress(const struct fleet *fleet, const char *name, int64_t value,
                                struct error *err);

enum session_index_mode {
    SESSION_INDEX_IF_NEWER,
    SESSION_INDEX_AS_BEFORE,
    SESSION_INDEX_AS_LOST,
    SESSION_INDEX_AS_FOUND
};
/* Makes the rows say what the record says. An older revision than they have changes nothing. */
bool session_index_put(const struct fleet *fleet, const char *id,
                       const struct signed_document *document, enum session_index_mode mode,
                       struct error *err);

/* What the loop has to act on, in order: {id, hold} or {id, orphan, erasure, owed}. For the loop.
 */
json_t *session_index_take_news(const struct fleet *fleet);
