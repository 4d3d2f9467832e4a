/* A profile as a whole, which the API calls a context. One that was made through the API has a
 * generated id and the file context.json beside its versions. Blocks. */
#pragma once
#include "profiles/profile_folder.h"

void context_generate_id(struct profile_folder *profile);
bool context_is_generated(const char *id);
/* Fails with ERR_NOT_FOUND if it does not. */
bool context_check_exists(const struct profile_folder *profile, struct error *err);

/* Makes an empty profile. `metadata` may have a "name", which must be unique in the identity
 * whatever its case. */
bool context_create(const struct profile_folder *profile, const json_t *metadata,
                    struct error *err);
/* Its metadata, with "createdAt" and "updatedAt". */
json_t *context_describe(const struct profile_folder *profile, struct error *err);
bool context_remove(const struct profile_folder *profile, struct error *err);

/* Parts of the above, for contexts that are kept elsewhere. */
bool context_not_found(const struct profile_folder *profile, struct error *err); /* returns false */
/* Fails if the context `id` with this `metadata` has `name`, which may be NULL. */
bool context_check_name(const char *id, const json_t *metadata, const char *name,
                        struct error *err);
void context_add_times(json_t *metadata, const json_t *versions); /* profile_folder_list's */
