/* Reads a response's body from the spool and masks it, a few megabytes at a time. Blocks. */
#pragma once
#include "recorder/archive/archive_writer.h"

/* Sets *cut to the reason for which the body is not whole, or to NULL. */
bool response_body_mask(const struct archive_writer *writer, const struct spool_leg *leg,
                        struct payload *out, const char **cut, struct error *err);
