/* The command line that makes a sandbox and starts Chromium in it. */
#pragma once
#include "orchestrator/wire/launch_plan.h"

/* Gives an array of strings, from bubblewrap's path on. `extensions` is the folder that holds the
 * plan's extensions. */
json_t *arguments_for(const struct launch_plan *plan, const char *extensions);

/* Managed policies, which only the full engine reads. */
char *arguments_browser_policies(const struct launch_settings *settings); /* the caller frees it */
