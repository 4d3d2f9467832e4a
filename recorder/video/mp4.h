/* Repairs a fragmented MP4 that its recorder did not live to finish. */
#pragma once
#include "base/error.h"

#include <stdint.h>

/* Cuts the file after its last whole fragment, without which a player never reaches the end, and
 * makes the last picture last until `end_ms`. Sets *length_ms, to 0 if the file holds no picture.
 * A finished file is left as it is. */
bool mp4_repair(int fd, int64_t end_ms, int64_t *length_ms, struct error *err);
