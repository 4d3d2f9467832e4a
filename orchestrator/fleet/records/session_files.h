/* The files of a sealed session, as encrypted objects below sessions/ID/. Blocks; for any thread.
 *
 * An entry of `files` is what bucket_put_encrypted said, with the file's "path" in the session's
 * folder. Earlier releases stored each file in the clear, and with its path as the rest of its key.
 */
#pragma once
#include "orchestrator/fleet/nodes/node.h"

/* Sends the folder `id` in `sessions_fd`. Returns {files, seal}, for the session's document. */
json_t *session_files_upload(const struct node *node, int sessions_fd, const char *id,
                             struct error *err);
/* Borrowed from the entry `stored`. NULL if that is a file of another session. */
const char *session_files_path(const char *id, const json_t *stored);
/* As bucket_get_file. */
bool session_files_get(const struct node *node, const json_t *stored, int fd, struct error *err);
