/* The fleet's sessions in this node's catalog, through a connection of its own. Every call blocks,
 * and after start-up is for any thread but the loop, unless it says otherwise.
 *
 * The table `archive` has a row for each session that has a document, or is owed one:
 *   own       it ran on this data folder
 *   stored    its files are in the bucket, or it is erased
 *   lost      it is not stored, and its node is gone
 *   owed      this node has work to finish for it; see upload_queue.h
 *   cached_bytes, used_ms   set while sessions/ID is a copy that may be dropped
 * The table `progress` holds numbers by name. */
#pragma once
#include "orchestrator/fleet/nodes/node.h"

/* What session_index_put has learnt. These fire on the loop, from session_index_emit. */
struct session_index_events {
    void (*on_holds_changed)(void *user, const char *id, json_t *holds); /* of an own session */
    void (*on_erasure_owed)(void *user, const char *id);
    /* These two fire once for any number of sessions. */
    void (*on_orphans_found)(void *user);
    void (*on_rows_erased)(void *user);
};

/* Keeps `node`. The catalog must exist. */
struct session_index *session_index_open(const struct node *node, struct error *err);
const struct node *session_index_node(const struct session_index *index);
void session_index_subscribe(struct session_index *index, const struct session_index_events *events,
                             void *user);
/* For the loop, after any job that may have read a document. */
void session_index_emit(struct session_index *index);

/* As catalog_run_now and catalog_do_now. A power cut may undo them until catalog_flush. */
json_t *session_index_run(struct session_index *index, const char *sql, json_t *parameters,
                          struct error *err);
bool session_index_do(struct session_index *index, const char *sql, json_t *parameters,
                      struct error *err);
/* The first row of a statement whose one parameter is `id`, or {} if there is none. */
json_t *session_index_row(struct session_index *index, const char *sql, const char *id,
                          struct error *err);
/* Between these, no other thread changes rows through the index. */
void session_index_lock(struct session_index *index);
void session_index_unlock(struct session_index *index);

/* A number that was never set is 0. */
bool session_index_get_progress(struct session_index *index, const char *name, int64_t *value,
                                struct error *err);
bool session_index_set_progress(struct session_index *index, const char *name, int64_t value,
                                struct error *err);

enum session_index_mode {
    SESSION_INDEX_READ,    /* nothing changes if the rows have that revision already */
    SESSION_INDEX_WRITTEN, /* by this node, which therefore needs no reminder of what it owes */
    SESSION_INDEX_LOST,    /* its node has gone */
    SESSION_INDEX_FOUND,   /* its node has come back */
};
/* Makes the rows say what the document says. An older revision than they have changes nothing. */
bool session_index_put(struct session_index *index, const char *id,
                       const struct signed_document *document, enum session_index_mode mode,
                       struct error *err);
