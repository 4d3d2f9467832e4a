/* A console's sign-in that any node can check, so nothing is stored until it is signed out of. The
 * token is 1:KEY:ID:UNTIL:ORIGIN:MAC, with the key's name, the time in milliseconds and the
 * origin's SHA-256. The MAC also covers the key's hash. Thread: the event loop. */
#pragma once
#include "orchestrator/fleet/fleet.h"

/* Any key can sign out, and must not crowd a revocation out of the queue of changes. */
#define COOKIE_MAX_SIGN_OUTS 8

/* The caller frees both. The name is the same on every node and port, and another in each fleet. */
char *cookie_fleet_name(const struct fleet *fleet);
char *cookie_issue(const struct fleet *fleet, const json_t *key, const char *origin_hash,
                   int64_t until_ms);
/* A new {key, originHash, untilMs, id}. NULL unless the token is the fleet's, for a key that is
 * valid, and not signed out of. */
json_t *cookie_open(const struct fleet *fleet, struct span token);
/* `sign_in` is from cookie_open. As config_sync_change. */
void cookie_end(struct fleet *fleet, const json_t *sign_in,
                void (*on_done)(void *user, const struct error *failure), void *user);
