/* Writes sealed sessions, or a session's downloads, as one ZIP, as a stream. Blocks. */
#pragma once
#include "base/json.h"

/* `dir_fd` holds a folder for each id. `request` has "ids", and may have "extra": an object that
 * maps further names at the top of the archive to their text, and "stamps": the late timestamps,
 * each {id, stamp: {token, minisig}}. */
bool bundle_write(int dir_fd, const json_t *request, int out_fd, struct error *err);
/* `dir_fd` is a session's folder, and `request` has its "files". Those that were downloaded and
 * kept go in under their own names, which are marked as UTF-8 if that is the locale's encoding. */
bool bundle_write_downloads(int dir_fd, const json_t *request, int out_fd, struct error *err);
