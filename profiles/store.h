/* The versions of stored profiles: IDENTITY/CONTEXT/NUMBER/ holds version.json, the vault "jar",
 * and the vault "site" if sites have stored anything. A version never changes. It appears whole, by
 * one rename, and shares unchanged files with others by hard links. One writer at a time for each
 * profile is the caller's duty. Blocks. */
#pragma once
#include "profiles/vault.h"

#define STORE_JAR "jar"
#define STORE_SITE "site"
#define STORE_OFFER_SUFFIX ".offered"
#define STORE_KEPT_VERSIONS 10
#define STORE_MAX_CONTEXTS 256

struct store {
    int root_fd;
    const unsigned char *storage_key;
    char identity[65], context[65];
    bool is_cache; /* of a fleet's bucket, which knows what contexts there are */
};

struct store_name {
    char text[65];
};

/* The context that has the cookies which readers of `context` were given, for an admin to adopt. */
struct store_name store_offer_context(const char *context);

void store_new_key(const struct store *store, struct vault_key *out);
/* Sets *version to 0 if there is none. */
bool store_latest(const struct store *store, int64_t *version, struct error *err);
json_t *store_list(const struct store *store, struct error *err); /* version.json's, newest first */
bool store_has_room(const struct store *store, struct error *err); /* for its context */

/* Opens one part and finds its key. -1 on failure, with ERR_NOT_FOUND if the version lacks it. */
int store_open(const struct store *store, int64_t version, const char *part, struct vault_key *key,
               struct error *err);

/* {"cookies": [], "origins": []} of the latest version; empty lists if there is none. */
json_t *store_read_jar(const struct store *store, struct error *err);

/* Each makes a new version, drops the oldest past the limit, and returns its version.json: `note`
 * with the number, time and sizes added. */
/* Both files must prove whole. With `site_fd` -1, or a file of no bytes, the latest site data
 * stays; an empty vault is none. */
json_t *store_commit(const struct store *store, int jar_fd, int site_fd, const json_t *note,
                     struct error *err);
json_t *store_commit_jar(const struct store *store, const json_t *jar, const json_t *note,
                         struct error *err);
json_t *store_roll_back(const struct store *store, int64_t version, const json_t *note,
                        struct error *err);

/* For a cache. Puts a version that was made elsewhere in the place of any with its number; either
 * descriptor may be -1. */
bool store_adopt(const struct store *store, int jar_fd, int site_fd, const json_t *note,
                 struct error *err);
bool store_keep_only(const struct store *store, int64_t one, int64_t other, struct error *err);

/* Refusals, which return false. The last adds to the message in `err`. */
bool store_is_full(struct error *err);
bool store_lacks_version(const struct store *store, int64_t version, struct error *err);
bool store_blame_version(const struct store *store, int64_t version, struct error *err);
