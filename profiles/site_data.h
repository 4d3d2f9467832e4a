/* A browser's localStorage and IndexedDB, as a tar archive inside a vault. Caches, service workers
 * and everything else in the profile folder are left out. That folder is hostile. Blocks. */
#pragma once
#include "profiles/vault.h"

#define SITE_DATA_LIMIT ((int64_t)512 << 20)
#define SITE_DATA_MAX_FILES 50000

/* Leaves `out_fd` empty if no site has stored anything. If the browser is running, this copies
 * again until it gets a moment in which nothing changed, a few times at most. */
bool site_data_pack(int profile_fd, int out_fd, const struct vault_key *key, struct error *err);
bool site_data_unpack(int in_fd, const struct vault_key *key, int profile_fd, struct error *err);
