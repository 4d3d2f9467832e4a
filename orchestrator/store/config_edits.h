/* The content of settings.json, and the changes to it. A route checks a change against what its
 * node knows; what another node may have changed meanwhile is checked again here. No I/O; any
 * thread.
 *
 *   formatVersion, createdAt
 *   signingKey   the newest public key
 *   keys         by name: {name, hash, role, identities, issuer, createdAt, revokedAt, revokedBy,
 *                ending}. The admin key is not among them.
 *   identities   by name: {policy, applied, secrets, extensions}; the default may have no policy
 *   packages     by SHA-256: what bucket_put_file said of each that some extension names
 *   deleted      by identity: {times}, and {by, ending} of its last deletion
 *   endings      counts revocations and deletions; `ending` is one's place in that count
 *   signOuts     by key: {ids: {ID: untilMs}, floorMs}. Sign-ins that lapse by floorMs have ended.
 */
#pragma once
#include "base/json.h"

#define SHARED_KEY "settings.json"
#define SHARED_SIGN_OUTS_PER_KEY 100

/* Each `change` has "by", the name of the key that acts. */
typedef bool shared_edit_fn(json_t *content, const json_t *change, struct error *err);

void shared_found(json_t *content, const char *signing_key);
bool shared_check_format(const json_t *content, struct error *err); /* empty or NULL: it is gone */
/* Runs `edit`, unless the key that acts is revoked. */
bool shared_edit(json_t *content, shared_edit_fn *edit, const json_t *change, struct error *err);

shared_edit_fn shared_create_key; /* {name, hash, role, identities} */
shared_edit_fn shared_revoke_key; /* {name} */
/* {identity, secrets}, in which null removes one; optionally {policy, applied} */
shared_edit_fn shared_store_identity;
shared_edit_fn shared_delete_identity; /* {identity} */
shared_edit_fn shared_set_extension;   /* {identity, name}; to install, also {record, package} */
shared_edit_fn shared_sign_out;        /* {key, id, untilMs} */
