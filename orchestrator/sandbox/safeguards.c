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

unsigned safeguards_of_engine(const char *engine) {
    return SAFEGUARD_PREFETCH |
           (text_equals(engine, "full") ? SAFEGUARD_POLICIES | SAFEGUARD_DEBUGGER : 0);
}

unsigned safeguards_needed(const json_t *terms) {
    unsigned needed = SAFEGUARD_POLICIES;
    if (json_array_size(json_at(terms, "policy.requests")) ||
        json_object_size(json_at(terms, "policy.secrets")) ||
        json_array_size(json_at(terms, "allowedDomains")))
        needed |= SAFEGUARD_PREFETCH;
    size_t index;
    json_t *extension;
    json_array_foreach (json_at(terms, "launch.extensions"), index, extension)
        if (json_lists(json_at(extension, "permissions"), "debugger"))
            needed |= SAFEGUARD_DEBUGGER;
    return needed & safeguards_of_engine(json_text_at(terms, "launch.engine"));
}

bool safeguards_check(const json_t *verdict, const char *engine, unsigned needed,
                      struct error *err) {
    unsigned missing = needed & ~(unsigned)json_int_or(verdict, "kept", 0);
    for (size_t i = 0; i < COUNT(faults); i++)
        if (missing & faults[i].safeguard)
            return error_set(err, ERR_UNAVAILABLE,
                             "%.100s %s, so sessions %s are refused; install Chromium 156, or name "
                             "a browser that passes `vitrine doctor` in the setting chromium.%s",
                             json_text_or(verdict, "product", "the browser"), faults[i].fault,
                             faults[i].refused, engine);
    return true;
}
