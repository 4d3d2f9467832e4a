/* profiles/context.h for a fleet. An identity's _contexts.json keeps names unique and the count
 * within its limit. Blocks; for any thread. */
#pragma once
#include "orchestrator/fleet/profiles/profile_head.h"
#include "orchestrator/fleet/profiles/purges.h"

bool contexts_create(const struct profile_place *place, struct purges *purges, const json_t *note,
                     struct error *err);
json_t *contexts_describe(const struct profile_place *place, struct error *err);

/* For a profile that comes into being with its first version. */
bool contexts_have_room(const struct profile_place *place, struct error *err);
bool contexts_enter(const struct profile_place *place, struct purges *purges, struct error *err);
bool contexts_strike(const struct profile_place *place, struct purges *purges, struct error *err);
