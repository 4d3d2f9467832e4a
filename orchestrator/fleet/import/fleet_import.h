/* Copies a stopped single server into a fleet, whose nodes may be running. Blocks.
 *
 * Every check comes before the first change. The identities then go first, so that no login is in
 * the fleet without its policy, and the API keys last, so that no agent meets half an import. Each
 * step can be run again. Once an import has finished, another adds only evidence that is new. */
#pragma once
#include "orchestrator/data/settings.h"

/* `renamed` is {identities, keys}, each of which maps an old name to a new one. Returns:
 *
 *   identities, keys, profiles, sessions   how many it copied
 *   kept, missing   the sessions that the fleet had already, and those that have lost their folder
 *   node, instance  the names of the server's audit log in the fleet
 *   adminKey        the new name of the server's admin key, unless that is the fleet's own
 *   importedAt      when an earlier import finished, if one has
 *   warnings        sentences
 *   problems        what audit_check found in the data folder */
json_t *fleet_import(const struct fleet_settings *fleet, const char *path, json_t *renamed,
                     struct error *err);
