/* An action log in the shape of Browserbase's session logs. Blocks. */
#pragma once
#include "base/error.h"

/* Reads the whole lines of `log_fd`, and writes one JSON array to `out_fd`, as a stream. */
bool protocol_log_write(int log_fd, const char *session, int out_fd, struct error *err);
