/* Turns the spool in a session's folder into its archive. Like the rest of the seal, it can be run
 * again. Blocks. */
#pragma once
#include "base/json.h"

/* Writes the archive to `path`, unless the session has no spool. `request` is
 * seal_prepare's. */
bool archive_seal(int dir_fd, const char *path, const json_t *request, struct error *err);
