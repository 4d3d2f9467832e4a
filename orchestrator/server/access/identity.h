/* One identity as it is in force. It never changes: a change puts another in its place. Take a
 * reference to keep one. Thread: the event loop. */
#pragma once
#include "base/text.h"
#include "identity/policy/policy.h"

struct identity {
    size_t references;
    char name[TEXT_NAME_SIZE];
    const struct policy *policy;
    const char *applied_by; /* the key that applied the policy; NULL for the built-in one */
    const char *applied_at; /* RFC 3339; NULL likewise */
    json_t *applied;        /* the two as {key, time}, for a session's record; NULL likewise */
    json_t *pause;          /* see config_edits.h; NULL if it never had one */
    json_t *secrets;        /* boxes by name; identities_open_secrets opens them */
    json_t *extensions;     /* an array of records; NULL if it has none */
};

/* `entry` is the identity's in the config, and may be NULL for the default. `added_hosts` is the
 * setting `allow`. Fails for a policy that this Vitrine does not understand. */
struct identity *identity_new(const char *name, const json_t *entry, const json_t *added_hosts,
                              struct error *err);
struct identity *identity_ref(struct identity *identity); /* both accept NULL */
void identity_unref(struct identity *identity);

bool identity_is_paused(const struct identity *identity); /* accepts NULL */

/* A copy of a stored policy as it comes into force: the default's allows `added_hosts` too, and is
 * the built-in one if `stored` is NULL. */
json_t *identity_policy_in_force(const char *name, const json_t *stored, const json_t *added_hosts);
