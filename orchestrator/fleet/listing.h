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
#include "orchestrator/fleet/document.h"

struct listing *listing_new(struct fleet *fleet, struct error *err);

/* As catalog_run_now and catalog_do_now. A power cut may undo them until catalog_flush. */
json_t *listing_run(const struct fleet *fleet, const char *sql, json_t *parameters,
                    struct error *err);
bool listing_do(const struct fleet *fleet, const char *sql, json_t *parameters, struct error *err);
json_t *listing_row(const struct fleet *fleet, const char *sql, const char *id,
                    struct error *err); /* the first, or {} */
/* Between these, no other thread changes the archive's rows. */
void listing_lock(const struct fleet *fleet);
void listing_unlock(const struct fleet *fleet);

bool listing_get_progress(const struct fleet *fleet, const char *name, int64_t *value,
                          struct error *err); /* 0 at first */
bool listing_set_progress(const struct fleet *fleet, const char *name, int64_t value,
                          struct error *err);

enum listing_mode { LISTING_IF_NEWER, LISTING_AS_BEFORE, LISTING_AS_LOST, LISTING_AS_FOUND };
/* Makes the rows say what the record says. An older revision than they have changes nothing. */
bool listing_put(const struct fleet *fleet, const char *id, const struct document *document,
                 enum listing_mode mode, struct error *err);

/* What the loop has to act on, in order: {id, hold} or {id, orphan, erasure, owed}. For the loop.
 */
json_t *listing_take_news(const struct fleet *fleet);
