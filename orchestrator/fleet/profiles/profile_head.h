/* A profile in the bucket, and the local folder as a cache of it. Blocks; for any thread.
 *
 *   profiles/IDENTITY/GENERATION/_contexts.json     {CONTEXT: {"name"}}, for limits and names
 *   profiles/IDENTITY/GENERATION/CONTEXT/head.json  {"lease", "context", "versions"}
 *   profiles/IDENTITY/GENERATION/CONTEXT/TOKEN-*    vaults, by the lease that sent them
 *
 * An identity that is deleted and made again has another generation, so a late write or purge for
 * the old one cannot reach the new. "lease" is {node, instance, token, session, key, closing}.
 * "versions" is newest first: {"note", "jar", "site"}, a part being bucket_put_file's answer with
 * the vault's "id". For "import", see fleet/import/import_profiles.h. */
#pragma once
#include "orchestrator/fleet/profiles/purges.h"
#include "orchestrator/store/profile_store.h"

#define HEAD_NAME "head.json"

struct profile_place {
    const struct node *node;
    struct purges *purges; /* NULL in an import */
    struct profile_folder folder;
    int64_t generation; /* config_sync_generation */
};

struct head_key {
    char text[320];
};

struct head_key head_key(const struct profile_place *place, const char *name); /* in its folder */
struct head_key head_identity_key(const struct profile_place *place, const char *name);
/* `id` is the vault's. */
struct head_key head_part_key(const struct profile_place *place, const char *token, int64_t version,
                              const char *id);

/* A missing head leaves the content NULL. */
bool head_read(const struct profile_place *place, struct signed_document *head, struct error *err);
int64_t head_latest(const json_t *head); /* 0 if there is none */
const json_t *head_version(const json_t *head, int64_t version);
json_t *head_notes(const json_t *head); /* as profile_folder_list */
bool head_has_context(const json_t *head);
/* Turns a refusal by the bucket into a conflict or an outage, because the API's client did nothing
 * wrong. Returns false. */
bool head_blame_bucket(struct error *err);

/* Whether the folder's latest has the head's number, and the folder has the files of `version`,
 * which may be PROFILE_LATEST or PROFILE_NO_FILES. A few small reads. */
bool head_is_cached(const struct profile_place *place, const json_t *head, int64_t version);
/* Makes that so, and removes every other version. */
bool head_fetch(const struct profile_place *place, const json_t *head, int64_t version,
                struct error *err);

/* Sends the files of the folder's versions past the head's, and gives their entries, oldest first.
 */
json_t *head_upload(const struct profile_place *place, const json_t *head, const char *token,
                    struct error *err);
/* Of the folder's versions past `base`, those that the head lacks, as entries with the keys that
 * head_upload would have used. */
json_t *head_strays(const struct profile_place *place, const json_t *head, const char *token,
                    int64_t base);
json_t *head_unused_keys(const json_t *head, const json_t *entries); /* which only `entries` name */
