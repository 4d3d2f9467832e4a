/* profiles/context.h for a fleet. An identity's _contexts.json keeps names unique and the count
 * within its limit. Blocks; for any thread. */
#pragma once
#include "orchestrator/fleet/profiles/profile_head.h"

bool bucket_contexts_create(const struct profile_place *place, const json_t *description,
                            struct error *err);
json_t *bucket_contexts_describe(const struct profile_place *place, struct error *err);
/* Fails with ERR_NOT_FOUND unless the profile exists, or a lease is making its first version. */
bool bucket_contexts_check_begun(const struct profile_place *place, struct error *err);

/* For a profile that comes into being with its first version. */
bool bucket_contexts_have_room(const struct profile_place *place, struct error *err);
bool bucket_contexts_add(const struct profile_place *place, struct error *err);
bool bucket_contexts_remove(const struct profile_place *place, struct error *err);

/* For an import. `contexts` has the form of _contexts.json. The first only tries the change. */
bool bucket_contexts_check_all(const struct profile_place *place, json_t *contexts,
                               struct error *err);
bool bucket_contexts_add_all(const struct profile_place *place, json_t *contexts,
                             struct error *err);
