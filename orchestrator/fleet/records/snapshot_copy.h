/* Copies of this node's catalog and word file that any node can start from: they say only what the
 * sessions' documents say. Blocks; for any thread. */
#pragma once
#include "base/json.h"

/* Makes the files in `to_folder`. Returns the snapshot_copy_sum of the copy. */
json_t *snapshot_copy_make(const char *data_folder, const char *to_folder, bool with_words,
                           struct error *err);
/* A value that changes with any document in the catalog of `folder`. */
json_t *snapshot_copy_sum(const char *folder, struct error *err);

/* In SQL: the sessions that a copy names without describing them, because the node that made it
 * knew more than their documents did. A node that starts from the copy has to read these. */
#define SNAPSHOT_COPY_UNREAD " FROM archive WHERE NOT stored AND NOT own AND instance IS NULL"
