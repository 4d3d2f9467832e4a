/* The kernel's table of mounts. No I/O. */
#pragma once
#include "base/json.h"

/* From the text of /proc/PID/mountinfo: each mount's id maps to {device, root, point}. `root` is
 * the folder of the file system that shows at `point`. Neither ends in a slash, so the top is "",
 * and neither need be UTF-8. A line that lacks a field is left out. */
json_t *mounts_parse(struct span text);

/* What follows `folder` in `path`, which is "" or starts with a slash. NULL if it lies elsewhere.
 */
const char *mounts_below(const char *path, const char *folder);
