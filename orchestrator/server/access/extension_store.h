/* The identities' extensions, in the data folder:
 *
 *   extensions/index.json   {formatVersion, identities: {IDENTITY: [record, ...]}}
 *   extensions/SHA256       a package as it was sent, while some record names it
 *
 * A node of a fleet has no index, and its packages are those of fleet/packages.h.
 * Thread: the event loop; changes are written on another, one at a time. */
#pragma once
#include "orchestrator/server/server.h"

bool extension_store_load(struct server *server, struct error *err);

json_t *extension_store_list(const struct server *server, const char *identity); /* or NULL */
json_t *extension_store_find(const struct server *server, const char *identity, const char *name);
/* A new list: `records` without `name`, and with `record` unless that is NULL. Any thread. */
json_t *extension_store_with(const json_t *records, const char *name, json_t *record);
/* Whether an identity with that policy may have all these. Any thread. */
bool extension_store_check_fit(const json_t *policy, const json_t *records, struct error *err);
/* Names the identity and its extensions, so that no other identity gets such a browser. */
json_t *extension_store_launch_settings(const struct server *server, const json_t *policy,
                                        const json_t *viewport);
int extension_store_open(const struct server *server, const json_t *record, struct error *err);

/* Gives the unnamed file `fd` its place. Call extension_store_set before returning to the loop. */
bool extension_store_keep(const struct server *server, int fd, const char *sha256,
                          struct error *err);
/* Takes `list`; NULL or empty for none. It comes into force once it is on disk, just before
 * `on_done`; a failure changes nothing. The caller has its turn (turns.h). */
void extension_store_set(struct server *server, const char *identity, json_t *list,
                         void (*on_done)(void *user, const struct error *failure), void *user);
