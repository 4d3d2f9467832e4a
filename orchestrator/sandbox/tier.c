#include "orchestrator/sandbox/tier.h"

#include "orchestrator/sandbox/inside/layout.h"

static const struct tier namespaces_tier = {{{"vitrine-init", SANDBOX_INIT}}, .browser_root = ""};

const struct tier *tier_of(const struct launch_plan *plan) {
    static const struct tier *const tiers[] = {
        [ISOLATION_NAMESPACES] = &namespaces_tier, [ISOLATION_VM] = &vm_tier};
    return tiers[plan->settings.isolation];
}
