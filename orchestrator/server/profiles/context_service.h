/* Profiles as a whole, which the API calls contexts. A context is described as {id, projectId,
 * name?, createdAt?, updatedAt?}, where projectId is its identity. Each call copies its texts.
 * Thread: the event loop. */
#pragma once
#include "orchestrator/server/profiles/profiles.h"

/* Makes an empty one with a generated id. `project` and `name` may be NULL. */
void context_service_create(struct profiles *profiles, struct principal *asker, const char *project,
                            const char *name, result_fn *on_result, void *user);

/* Both look for a generated id in every identity that the key opens, and for a chosen one, such as
 * "default", in the key's own identity. The second gives {id, deleted}. */
void context_service_find(struct profiles *profiles, struct principal *asker, const char *id,
                          result_fn *on_result, void *user);
void context_service_delete(struct profiles *profiles, struct principal *asker, const char *id,
                            result_fn *on_result, void *user);
