/* Takes one file out of a session's evidence. Blocks. */
#pragma once
#include "base/error.h"

/* `bundle` is a ZIP or an unpacked folder that holds one session, and `name` a file of a bag, such
 * as BAG_VIDEO. Returns a descriptor of its content, or -1 with ERR_NOT_FOUND if the session lacks
 * it. */
int bundle_extract(const char *bundle, const char *name, struct error *err);
