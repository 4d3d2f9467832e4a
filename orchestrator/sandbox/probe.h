/* Proves that a sandbox works, by starting a browser in one; trial.h is the other end. Blocks. */
#pragma once
#include "orchestrator/sandbox/programs.h"

/* Returns the browser's name and version, which the caller frees. */
char *probe_engine(const struct sandbox_settings *settings, enum browser_engine engine,
                   struct error *err);
/* Returns the verdict on the engine's safeguards (safeguards.h). */
json_t *probe_safeguards(const struct sandbox_settings *settings, enum browser_engine engine,
                         struct error *err);
/* What to give `vitrine-host --check` for that verdict, for a caller that cannot block. */
json_t *probe_plan(const struct sandbox_settings *settings, enum browser_engine engine,
                   bool safeguards, struct error *err);

/* Runs one of Vitrine's programs with --check, and returns what it printed. */
char *probe_helper(const char *name, const json_t *input, struct error *err);

/* The plan for the default browser in a tier. It fails if this machine lacks what the tier needs.
 */
json_t *probe_tier_plan(const struct sandbox_settings *settings, enum isolation isolation,
                        struct error *err);
json_t *probe_containment(const json_t *plan, struct error *err); /* see containment.h */
