/* The server's part in a session's limits. Without a cgroup there is none, and each call succeeds.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/server/server.h"

/* Before any child starts. Sets server->cgroup_fd, and leaves word for `vitrine doctor`. */
bool cgroups_start(struct server *server, struct error *err);
void cgroups_clear_leftovers(const struct server *server); /* once sessions are recovered */

bool cgroups_limit(const struct server *server, const char *id, const json_t *policy,
                   struct error *err);
/* For a host that went without a word: the fields of its end if its memory ran out, else NULL. */
json_t *cgroups_ending(const struct server *server, const char *id, const json_t *policy);
void cgroups_remove(const struct server *server, const char *id); /* as soon as it is empty */
