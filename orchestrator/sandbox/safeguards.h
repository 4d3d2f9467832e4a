/* What a policy needs of the browser itself. Each rests on a flag or a file that a release of
 * Chromium may ignore without a word, so each is tried (trial.h). No I/O. */
#pragma once
#include "orchestrator/wire/launch_plan.h"

enum safeguard {
    SAFEGUARD_PREFETCH = 1, /* speculation rules send nothing past an interceptor */
    SAFEGUARD_POLICIES = 2, /* the managed policies are read */
    SAFEGUARD_DEBUGGER = 4, /* an extension's chrome.debugger attaches to nothing */
};

/* Each gives a set of those. `narrows_domains` says that the request has allowedDomains. */
unsigned safeguards_of_engine(enum browser_engine engine);
unsigned safeguards_required(const struct policy *policy, const struct launch_settings *launch,
                             bool narrows_domains);

/* `verdict` is a trial's {product, kept}. The error names what is missing, and the remedy. */
bool safeguards_check(const json_t *verdict, enum browser_engine engine, unsigned needed,
                      struct error *err);
