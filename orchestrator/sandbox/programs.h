/* Finds the outside programs that a sandbox needs. */
#pragma once
#include "base/crypto.h"
#include "base/os/process.h"
#include "orchestrator/sandbox/tier.h"
#include "orchestrator/wire/launch_plan.h"

bool programs_find_bubblewrap(struct path *out, struct error *err);
bool programs_find_certutil(struct path *out, struct error *err);
/* Gives the real program behind a distribution's wrapper script, since the sandbox has no shell. */
bool programs_find_chromium(const struct sandbox_settings *settings, enum browser_engine engine,
                            struct path *out, struct error *err);

/* Changes when the engine's program is replaced, or vitrine-host, which chooses its flags. */
struct digest programs_stamp(const struct sandbox_settings *settings, enum browser_engine engine);

/* Makes the plan for a copy of `launch`. A failure leaves `plan` as it was. */
bool programs_plan(const struct sandbox_settings *settings, const struct launch_settings *launch,
                   struct launch_plan *plan, struct error *err);
