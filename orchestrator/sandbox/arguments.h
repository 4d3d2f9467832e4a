/* The command line that makes a sandbox and starts Chromium in it. */
#pragma once
#include "base/json.h"

/* `extensions` is the folder that holds the plan's extensions. */
json_t *arguments_for(const json_t *plan,
                      const char *extensions); /* an array of strings, from bubblewrap's path on */

/* Managed policies, which only the full engine reads. */
const char *arguments_browser_policies(void);
