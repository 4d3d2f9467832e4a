#include "orchestrator/sandbox/safeguards.h"

#include "base/memory.h"
#include "base/text.h"

static const struct {
    enum safeguard safeguard;
    const char *fault, *refused;
} faults[] = {
    {SAFEGUARD_POLICIES, "does not read the managed policies", "on the full engine"},
    {SAFEGUARD_PREFETCH, "lets a page's speculation rules send requests that no rule sees",
     "with requests, secrets or allowedDomains"},
    {SAFEGUARD_DEBUGGER, "lets an extension's chrome.debugger get round the relay",
     "with an extension that has the permission debugger"},
};

unsigned safeguards_of_engine(enum browser_engine engine) {
    return SAFEGUARD_PREFETCH |
           (engine == ENGINE_FULL ? SAFEGUARD_POLICIES | SAFEGUARD_DEBUGGER : 0);
}

unsigned safeguards_required(const struct policy *policy, const struct launch_settings *launch,
                             bool narrows_domains) {
    unsigned needed = SAFEGUARD_POLICIES;
    if (policy_judges_requests(policy) || policy->secrets.count || narrows_domains)
        needed |= SAFEGUARD_PREFETCH;
    for (size_t i = 0; i < launch->extension_count; i++)
        if (launch->extensions[i].uses_debugger)
            needed |= SAFEGUARD_DEBUGGER;
    return needed & safeguards_of_engine(launch->engine);
}

bool safeguards_check(const json_t *verdict, enum browser_engine engine, unsigned needed,
                      struct error *err) {
    unsigned missing = needed & ~(unsigned)json_int_or(verdict, "kept", 0);
    for (size_t i = 0; i < COUNT(faults); i++)
        if (missing & faults[i].safeguard)
            return error_set(err, ERR_UNAVAILABLE,
                             "%.100s %s, so sessions %s are refused; install Chromium 156, or name "
                             "a browser that passes `vitrine doctor` in the setting chromium.%s",
                             json_text_or(verdict, "product", "the browser"), faults[i].fault,
                             faults[i].refused, browser_engine_names[engine]);
    return true;
}
