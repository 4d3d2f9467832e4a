/* Takes one picture out of a session's video. Runs in the recorder program alone. Blocks. */
#pragma once
#include "base/bytes.h"

#include <stdint.h>

/* Appends, as a JPEG, what the video in `fd` shows at `ms`, or at its end if it is shorter. */
bool picture_at(int fd, int64_t ms, struct bytes *jpeg, struct error *err);
