/* The version of a profile that a session starts from, and the way its files reach the session's
 * folder (wire/handover.h). Each call makes a few small reads. Thread: the event loop. */
#pragma once
#include "orchestrator/server/profiles/profiles.h"
#include "orchestrator/wire/launch_plan.h"

struct checkout {
    int64_t version;            /* 0 if the profile has none */
    int jar_fd;                 /* -1 if it has none */
    struct vault_key jar_key;   /* if it has a version */
    struct vault_key write_key; /* if the session writes */
    bool has_site;
    struct launch_profile site; /* goes into the launch settings */
};

#define CHECKOUT_LATEST (-1)

/* Opens `version`, or none if that is 0 or is no longer kept. Call it in the turn in which
 * profile_request_is_ready was true, and close `jar_fd` afterwards. After a failure `jar_fd` is -1.
 */
bool checkout_open(const struct profiles *profiles, const char *identity, const char *context,
                   int64_t version, bool writes, struct checkout *out, struct error *err);
bool checkout_hand_over_jar(const struct profiles *profiles, const struct checkout *checkout,
                            const char *session, struct error *err);

/* For the pool. False if the latest version has no site data, or is about to be replaced. */
bool checkout_latest_site(const struct profiles *profiles, const char *identity,
                          const char *context, struct launch_profile *out);
/* Links the site data into the folder of a host that is about to start. Ignores `site->site_key`.
 */
bool checkout_hand_over_site(const struct profiles *profiles, const struct launch_profile *site,
                             int folder_fd, struct error *err);
