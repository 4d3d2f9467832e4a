/* Decides whether a key may have the session that it asks for, and on what terms. A request can
 * narrow its identity's policy, and never widen it. Whether there is room is capacity.h's matter.
 */
#pragma once
#include "orchestrator/server/access/identities.h"
#include "orchestrator/server/sessions/session_options.h"
#include "orchestrator/wire/launch_plan.h"

/* A login is a person's, and saves its profile even where the identity's agents only read it.
 * ADMIT_CDP_CLIENT is an agent that connects over CDP at once. */
enum admit_as { ADMIT_AGENT, ADMIT_CDP_CLIENT, ADMIT_LOGIN };

/* A session that may start. It borrows from the arguments of admission_decide, and is valid only
 * until the loop runs on. */
struct admitted {
    const struct principal *principal;
    const struct identity *identity;
    const struct session_options *options;
    bool is_login, saves_profile;
    int64_t timeout_seconds;
    int64_t profile_version;       /* CHECKOUT_LATEST, or for a re-run a number or 0 */
    json_t *secrets;               /* their values, by name */
    struct launch_settings launch; /* without the profile's site data */
};

/* `out` starts zeroed. Clear it also after a failure. */
bool admission_decide(const struct identities *identities, const struct principal *principal,
                      const struct session_options *options, enum admit_as as, struct admitted *out,
                      struct error *err);
void admitted_clear(struct admitted *admitted);
#define AUTO_ADMITTED __attribute__((cleanup(admitted_clear)))
