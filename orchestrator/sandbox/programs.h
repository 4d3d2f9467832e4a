/* Finds the outside programs that a sandbox needs. */
#pragma once
#include "base/crypto.h"
#include "base/json.h"
#include "base/os/process.h"

bool programs_find_bubblewrap(struct path *out, struct error *err);
bool programs_find_certutil(struct path *out, struct error *err);
/* `engine` is "shell" or "full". `chosen` is the operator's setting, or NULL to search PATH. Gives
 * the real program behind a distribution's wrapper script, since the sandbox has no shell. */
bool programs_find_chromium(const char *engine, const char *chosen, struct path *out,
                            struct error *err);

/* Changes when the engine's program is replaced, or vitrine-host, which chooses its flags. */
struct digest programs_stamp(const json_t *settings, const char *engine);

/* All that sandbox_start needs: `launch_settings` (identity/policy/policy.h), with the programs'
 * paths and the uid from the server's `settings` added. */
json_t *programs_plan_launch(const json_t *settings, const json_t *launch_settings,
                             struct error *err);
