/* The installed Chromium's description of CDP, with Vitrine's own domain added. A browser on a pipe
 * does not serve it, so this reads it from the browser's resources. Blocks. */
#pragma once
#include "orchestrator/sandbox/programs.h"

/* As JSON text, which the caller frees. NULL if the resources hold none. */
char *protocol_read(const struct sandbox_settings *settings);
