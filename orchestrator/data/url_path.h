/* The paths below which a server or a bucket may be placed. No I/O. */
#pragma once
#include "base/bytes.h"

/* Empty, or up to 200 characters of segments that need no escaping and are not . or .. */
bool url_path_is_prefix(struct span path);
