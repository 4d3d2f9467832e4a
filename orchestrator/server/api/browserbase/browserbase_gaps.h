/* The routes of Browserbase's SDK that Vitrine lacks, and what to use instead. No I/O. */
#pragma once
#include "base/error.h"

/* For a path without a route. Leaves `err` as it is unless the path is one of those. */
void browserbase_explain_gap(const char *path, struct error *err);
