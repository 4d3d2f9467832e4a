/* A profile as a whole, which the API calls a context. One that was made through the API has a
 * generated id and a note, context.json, beside its versions. Blocks. */
#pragma once
#include "profiles/profile_folder.h"

void context_generate_id(struct profile_folder *store);
bool context_is_generated(const char *id);
bool context_check_exists(const struct profile_folder *store,
                          struct error *err); /* else ERR_NOT_FOUND */

/* Makes an empty profile. `note` may have a "name", which must
 * be unique in the identity whatever its case. */
bool context_create(const struct profile_folder *store, const json_t *note, struct error *err);
/* Its note, with "createdAt" and "updatedAt". */
json_t *context_describe(const struct profile_folder *store, struct error *err);
bool context_remove(const struct profile_folder *store, struct error *err);

/* Parts of the above, for contexts that are kept elsewhere. */
bool context_not_found(const struct profile_folder *store, struct error *err); /* returns false */
/* Fails if the context `id` with this `note` has `name`, which may be NULL. */
bool context_check_name(const char *id, const json_t *note, const char *name, struct error *err);
void context_add_times(json_t *note, const json_t *versions); /* profile_folder_list's */
