/* Writes sealed sessions as one ZIP, as a stream. Blocks. */
#pragma once
#include "base/json.h"

/* `dir_fd` holds a folder for each id. `request` has "ids", and may have "extra": an object that
 * maps further names at the top of the archive to their text. */
bool bundle_write(int dir_fd, const json_t *request, int out_fd, struct error *err);
