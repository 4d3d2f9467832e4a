/* The versions of stored profiles: IDENTITY/CONTEXT/NUMBER/ holds version.json, the vault "jar",
 * and the vault "site" if sites have stored anything. A version never changes. It appears whole, by
 * one rename, and shares unchanged files with others by hard links. The caller has to allow only
 * one writer at a time for each profile. Blocks. */
#pragma once
#include "profiles/vault.h"

#define PROFILE_FOLDER_JAR "jar"
#define PROFILE_FOLDER_SITE "site"
#define PROFILE_FOLDER_OFFER_SUFFIX ".offered"
#define PROFILE_FOLDER_KEPT_VERSIONS 10
#define PROFILE_FOLDER_MAX_CONTEXTS 256

struct profile_folder {
    int root_fd;
    const unsigned char *storage_key;
    char identity[65], context[65];
    bool is_cache; /* of a fleet's bucket, which knows what contexts there are */
};

struct profile_folder_name {
    char text[65];
};

/* The context that has the cookies which readers of `context` were given, for an admin to adopt. */
struct profile_folder_name profile_folder_offer_context(const char *context);

void profile_folder_new_key(const struct profile_folder *profile, struct vault_key *out);
/* Copies a part of another profile, with the key from profile_folder_open, as one of `profile`. */
bool profile_folder_rewrap(const struct profile_folder *profile, int fd,
                           const struct vault_key *key, int out_fd, struct error *err);
/* Sets *version to 0 if there is none. */
bool profile_folder_latest(const struct profile_folder *profile, int64_t *version,
                           struct error *err);
json_t *profile_folder_list(const struct profile_folder *profile,
                            struct error *err); /* version.json's, newest first */
bool profile_folder_has_room(const struct profile_folder *profile,
                             struct error *err); /* for its context */

/* Opens one part and finds its key. -1 on failure, with ERR_NOT_FOUND if the version lacks it. */
int profile_folder_open(const struct profile_folder *profile, int64_t version, const char *part,
                        struct vault_key *key, struct error *err);

/* {"cookies": [], "origins": []} of the latest version; empty lists if there is none. */
json_t *profile_folder_read_jar(const struct profile_folder *profile, struct error *err);

/* Each makes a new version, drops the oldest past the limit, and returns its version.json:
 * `metadata` with the number, time and sizes added. */
/* Both files must prove whole. With `site_fd` -1, or a file of no bytes, the latest site data
 * stays; an empty vault is none. */
json_t *profile_folder_commit(const struct profile_folder *profile, int jar_fd, int site_fd,
                              const json_t *metadata, struct error *err);
json_t *profile_folder_commit_jar(const struct profile_folder *profile, const json_t *jar,
                                  const json_t *metadata, struct error *err);
json_t *profile_folder_roll_back(const struct profile_folder *profile, int64_t version,
                                 const json_t *metadata, struct error *err);

/* For a cache. Puts a version that was made elsewhere in the place of any with its number; either
 * descriptor may be -1. */
bool profile_folder_adopt(const struct profile_folder *profile, int jar_fd, int site_fd,
                          const json_t *metadata, struct error *err);
bool profile_folder_keep_only(const struct profile_folder *profile, int64_t one, int64_t other,
                              struct error *err);

/* These set an error and return false. The last adds to the message in `err`. */
bool profile_folder_is_full(struct error *err);
bool profile_folder_lacks_version(const struct profile_folder *profile, int64_t version,
                                  struct error *err);
bool profile_folder_blame_version(const struct profile_folder *profile, int64_t version,
                                  struct error *err);
