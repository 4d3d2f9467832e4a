/* Files between this machine and a session, through the API, so that they are under the policy and
 * in the evidence. Blocks. */
#pragma once
#include "base/json.h"

/* Stages each local file in the list, and puts in its place the path by which the browser knows it.
 */
bool transfer_uploads(const char *session, json_t *paths, struct error *err);

/* Saves a kept file directly in `folder`, whole or not at all, and returns its path. `name` is not
 * trusted: it replaces nothing, and hides nothing behind a dot. */
json_t *transfer_download(const char *session, const char *file_id, const char *folder,
                          const char *name, struct error *err);
