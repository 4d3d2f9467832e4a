/* Tells the masker everything in a spool that must not reach the archive. Blocks. */
#pragma once
#include "recorder/archive/spool_index.h"
#include "recorder/masking/masker.h"

/* Afterwards the masker still needs known_values_finish. */
bool sensitive_gather(const struct spool *spool, const struct spool_index *index,
                      struct masker *masker, struct error *err);
