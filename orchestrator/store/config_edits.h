/* The config and the changes to it. Both backends run these functions, so they accept and refuse
 * the same changes. No I/O; for any thread. The config has the form of a fleet's settings.json:
 *
 *   createdAt    the date of the built-in identity
 *   keys         by name: {name, hash, role, identities, issuer, createdAt, revokedAt, revokedBy,
 *                ending}
 *   identities   by name: {policy, applied, secrets, extensions, pause}; the default may have no
 *                policy. `pause` is {count}, with {key, time, reason?} while it is in force.
 *   deleted      by identity: {times}, and {by, ending} of its last deletion
 *   endings      counts revocations and deletions; `ending` is one's place in that count
 *   signInEpoch  optional; a sign-in counts only under the epoch in which it began
 *   signOuts     by key: {ids: {ID: untilMs}, floorMs}. Sign-ins that lapse by floorMs have ended.
 */
#pragma once
#include "base/json.h"

#define CONFIG_ADMIN_KEY "admin"
#define CONFIG_TEMPORARY_KEY "quickstart"
#define CONFIG_DEFAULT_IDENTITY "default"
#define CONFIG_SIGN_OUTS_PER_KEY 100

/* How two refusals begin, which the services also give for what they check themselves. */
#define CONFIG_EXTENSION_REFUSED "the extension was refused"
#define CONFIG_POLICY_MISFIT "the policy does not fit the identity's extensions"

/* An edit reads and writes only the entries that its change names. */
struct config_change {
    const char *by;       /* the key that acts */
    const char *key;      /* the key that it concerns, or NULL */
    const char *identity; /* the identity that it concerns, or NULL */
    const char *name;     /* of a secret, an extension or a sign-in, or NULL */
    json_t *value;        /* each edit says what; or NULL */
};

typedef bool config_edit_fn(json_t *content, const struct config_change *change, struct error *err);

config_edit_fn config_create_key;        /* key; value is {hash, role, identities} */
config_edit_fn config_revoke_key;        /* key */
config_edit_fn config_apply_policy;      /* identity; value is {policy (checked), secrets} */
config_edit_fn config_delete_identity;   /* identity */
config_edit_fn config_pause_identity;    /* identity; value is the reason, or NULL */
config_edit_fn config_resume_identity;   /* identity */
config_edit_fn config_set_secret;        /* identity, name; value is the box */
config_edit_fn config_delete_secret;     /* identity, name */
config_edit_fn config_install_extension; /* identity, name; value is the record */
config_edit_fn config_remove_extension;  /* identity, name */
config_edit_fn config_sign_out;          /* key, name; value is when the sign-in lapses, in ms */

/* Runs `edit`, unless the key that acts is revoked. After a refusal, discard `content`. */
bool config_edit(json_t *content, config_edit_fn *edit, const struct config_change *change,
                 struct error *err);

json_t *config_new(const char *created_at); /* which may be NULL */
/* A copy with only the entries that `change` names, which is all that an edit needs. */
json_t *config_excerpt(const json_t *content, const struct config_change *change);

/* These borrow, and give NULL if there is none. `name` may be NULL. */
json_t *config_key(const json_t *content, const char *name);
json_t *config_identity(const json_t *content, const char *name);
json_t *config_sign_outs(const json_t *content, const char *key);
json_t *config_find_extension(const json_t *extensions, const char *name);

/* How often an identity of that name has been deleted. */
int64_t config_generation(const json_t *content, const char *identity);
bool config_is_signed_out(const json_t *content, const char *key, const char *id, int64_t until_ms);
bool config_no_such_identity(const char *name, struct error *err); /* returns false */

struct config_change *config_change_copy(const struct config_change *change); /* shares nothing */
void config_change_free(struct config_change *change);                        /* accepts NULL */
