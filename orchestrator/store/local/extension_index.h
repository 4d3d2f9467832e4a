/* extensions/index.json in the data folder: {formatVersion, identities: {IDENTITY: [record, ...]}}.
 * `lists` below is its "identities". Blocks; for any thread. */
#pragma once
#include "base/json.h"

json_t *extension_index_read(int folder_fd, struct error *err); /* empty if there is no index */
/* After a failure the index says `before` again, unless `is_in_doubt` has been set. */
bool extension_index_write(int folder_fd, json_t *lists, json_t *before, bool *is_in_doubt,
                           struct error *err);
void extension_index_sweep(int folder_fd,
                           json_t *lists); /* removes the packages it does not name */
