#pragma once
#include "base/error.h"

/* Names the cause and the remedy for a sandbox that did not start, from the end of what it printed
 * and from the kernel's settings. Returns false. */
bool diagnose_launch(const char *printed, int status, struct error *err);
