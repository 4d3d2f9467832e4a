/* An import's identities and keys, and its entry in "imports" of settings.json. Blocks.
 *
 * That entry has {publicKeys, identities}, the second with the generation of each identity that the
 * import has made. The change that adds the keys also adds {keys, renamed, finishedAt}. */
#pragma once
#include "orchestrator/fleet/import/import_job.h"

/* Returns {identities, keys} as the fleet is to have them. `admin_key` is the fleet's. */
json_t *import_config_plan(const struct import_job *job, const char *admin_key, struct error *err);
/* Fails if the fleet uses one of those names. */
bool import_config_check(const struct import_job *job, const json_t *plan, struct error *err);

/* Both check the names again. The first leaves the new settings.json in `document`. */
bool import_config_begin(const struct import_job *job, const json_t *plan,
                         struct signed_document *document, struct error *err);
bool import_config_finish(const struct import_job *job, const json_t *plan, struct error *err);

/* The import's entry in a fleet's config, or NULL. */
json_t *import_config_entry(const json_t *config, const struct source *source);
